"""CPU time to read, watch and list 50 skills and 50 commands, and to check them again before a prompt."""

import os
import statistics
import tempfile
import time
from pathlib import Path

from acp_server.config.configuration import Configuration
from acp_server.features.custom_commands.plugin import CustomCommands
from acp_server.features.skills.plugin import Skills


def measure(root):
    configuration = Configuration(root)
    start = time.process_time()
    commands = CustomCommands(configuration, tuple, list, lambda: None)
    skills = Skills(configuration, tuple, print, lambda: None)
    assert len([*commands.commands(), *skills.commands()]) > 100
    listed = time.process_time()
    configuration.refresh()
    return listed - start, time.process_time() - listed


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as home:
        os.environ["GEMINI_CLI_HOME"] = home
        for n in range(50):
            for name, text in {
                f"skills/s{n}/SKILL.md": f"---\nname: s{n}\ndescription: Skill {n}\n---\n" + "A step.\n" * 300,
                f"commands/c{n}.toml": 'prompt = "Explain !{git log {{args}}}"',
            }.items():
                path = Path(home, ".gemini", name)
                path.parent.mkdir(parents=True, exist_ok=True)
                path.write_text(text)
        runs = [measure(Path(home)) for _ in range(9)]
        for label, times in zip(("first listing", "each prompt"), zip(*runs, strict=True), strict=True):
            print(f"{label}: {statistics.median(times) * 1000:.1f} ms")
