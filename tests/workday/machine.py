"""A user's folders, set up afresh at the same paths for each run of a line, and the two ways to run it there."""

import copy
import re
import shlex
import shutil
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

from tests.support.editor import BARE, ZED, Editor
from tests.support.gemini import Model, shell
from tests.support.project import Project
from tests.support.stages import set_stage
from tests.workday import systems
from tests.workday.cases import PLACES
from tests.workday.index import Index
from tests.workday.programs import search_path
from tests.workday.state import state_of

_SECONDS_FOR_A_COMMAND = 180
# One of each, so that both ways to start a command are covered: in the editor's terminal, and by the server.
_EDITORS = {"bwrap": ZED, "landlock": BARE, "seatbelt": ZED, "off": BARE}
_GIT_CONFIG = """[user]
name = Test
email = test@example.test
[init]
defaultBranch = main
[protocol "file"]
allow = always
"""


@dataclass
class Outcome:
    statuses: list
    output: str  # of the last command
    state: dict
    ignored: list  # in the workspace, as `state` names them


class Machine:
    def __init__(self):
        self.model = Model()
        self.project = project = Project(self.model.url)
        self.day = project.scratch / "day"
        self._in_tmp = Path(tempfile.mkdtemp(prefix="workday-", dir=None if sys.platform == "win32" else "/tmp"))
        self._index = Index(project.scratch / "index")
        self._editors, self._by_hand = {}, {}
        project.env |= {
            "PATH": search_path(),
            "HTTP_PROXY": project.env["HTTPS_PROXY"],
            "GIT_CONFIG_NOSYSTEM": "1",
            # With these, both runs give a commit the same id.
            "GIT_AUTHOR_DATE": "2020-01-01T00:00:00Z",
            "GIT_COMMITTER_DATE": "2020-01-01T00:00:00Z",
            # Java takes the home folder from the list of users.
            "MAVEN_OPTS": f"-Duser.home={project.home} -XX:TieredStopAtLevel=1",
            "SYSTEM_PYTHON": str(Path(sys.base_prefix, "bin", "python3")),
            "IN_TMP": self._in_tmp.as_posix(),
            **systems.variables(project.home),
        }

    def set_up(self, case):
        """Returns the workspace."""
        home, place = self.project.home, PLACES[case.place]
        self._remove(self.day, *home.iterdir(), *self._in_tmp.iterdir())
        for name in systems.HOME_FOLDERS:
            (home / name).mkdir(parents=True)
        self.project.write("~/.gitconfig", _GIT_CONFIG)
        for program in case.needs:
            for name, text in self._index.settings_for(program).items():
                self.project.write(f"~/{name}", text)
        template = self.project.scratch / f"template-{case.place}"
        if not template.exists():
            self.day.mkdir()
            self._prepare(_script_of(place), self.day)
            self.day.rename(template)
        self._prepare(f"cp -a {template.name} {self.day.name}", self.project.scratch)
        workspace = self.day / place["workspace"]
        # A copy's files have new inodes, which the index of a repository that is in use would know.
        self._prepare(f"git update-index -q --refresh || true\n{case.before}", workspace)
        return workspace

    def state(self, case):
        return state_of({".": self.day, "~": self.project.home, "$IN_TMP": self._in_tmp}, case.varies)

    def ignored(self, workspace):
        """What git's ignore files name in the workspace. An empty repository is asked, since it may have none."""
        store = self.project.scratch / "empty.git"
        listing = f"git --git-dir={store} --work-tree=. ls-files -oiz --exclude-standard --directory 2>/dev/null"
        listing += " -X .git/info/exclude" * (workspace / ".git/info/exclude").exists()
        names = self._bash(f"test -d {store} || git init -q --bare {store}; {listing}", workspace).stdout.split("\0")
        return [f"./{(workspace / name).relative_to(self.day)}" for name in names if name]

    def by_hand(self, case):
        if case not in self._by_hand:
            workspace = self.set_up(case)
            ran = [self._bash(line, workspace) for line in case.run]
            statuses = [one.returncode for one in ran]
            self._by_hand[case] = Outcome(statuses, ran[-1].stdout, self.state(case), self.ignored(workspace))
        return self._by_hand[case]

    async def editor(self, backend):
        """One server for each back end serves every line, since starting one is slow."""
        if backend not in self._editors:
            flags = [] if backend == systems.BACKENDS[0] else [f"--sandbox={backend}"]
            self._editors[backend] = await Editor.start(self.project, _EDITORS[backend], flags)
        return self._editors[backend]

    async def editor_for_drafts(self, stage):
        if stage not in self._editors:
            project = copy.copy(self.project)
            project.env = dict(project.env)
            set_stage(project, stage)
            self._editors[stage] = await Editor.start(project, BARE if stage == "copy" else ZED)
        return self._editors[stage]

    async def by_agent(self, editor, line, **arguments):
        """The exit status, or None if the command did not run, and what the model was told."""
        self.model.forget_script()
        self.model.will(shell(line, **arguments))
        await editor.prompt("Go on.", timeout=_SECONDS_FOR_A_COMMAND)
        statuses = re.findall(r"^Exit code: (\d+)", self.model.result, re.MULTILINE)
        return int(statuses[-1]) if statuses else None, self.model.result

    async def close(self):
        for editor in self._editors.values():
            await editor.close()
        self._index.close()
        self.model.close()
        self._remove(self._in_tmp, self.project.home)
        self.project.remove()

    def _remove(self, *paths):
        """Go's module cache is read-only, and on Windows so are git's objects."""
        folders = [path for path in paths if path.is_dir() and not path.is_symlink()]
        if folders:
            self._prepare(shlex.join(["chmod", "-R", "u+w", *map(Path.as_posix, folders)]), self.project.scratch)
        for path in paths:
            shutil.rmtree(path) if path in folders else path.unlink(missing_ok=True)

    def _prepare(self, script, folder):
        ran = self._bash(f"set -e\n{script}", folder)
        assert ran.returncode == 0, f"The set-up failed:\n{ran.stdout}"

    def _bash(self, line, folder):
        script = self.project.write(self.project.scratch / "line.sh", line)  # Windows would garble it as an argument
        return subprocess.run(
            [systems.bash(), script.as_posix()],
            cwd=folder,
            env=self.project.env,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            encoding="utf-8",
            errors="replace",
            timeout=_SECONDS_FOR_A_COMMAND,
        )


def _script_of(place):
    return (_script_of(PLACES[place["like"]]) if "like" in place else "") + "\n" + place["script"]
