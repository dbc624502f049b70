"""Real language servers for the tests that want one. No other test starts one, even if it is on PATH."""

import json
import os
import shutil
import sys
from pathlib import Path

from tests.support.requirements import requires, unavailable

_INSTALLED = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "acp-server-ci" / "language-servers"
FOLDERS = os.environ.get("ACP_TESTS_LANGUAGE_SERVERS") or f"{_INSTALLED}/bin:{_INSTALLED}/node_modules/.bin"


def provide(env, name):
    """Put the server on the PATH of `env`, or skip the test."""
    requires("bwrap")
    if not (program := shutil.which(name, path=os.pathsep.join([FOLDERS, env["PATH"]]))):
        unavailable(name, f"{name} is not in {FOLDERS}, where `.ci/run` installs it")
    env["PATH"] = os.pathsep.join([os.path.dirname(program), env["PATH"]])
    env["ACP_SERVER_LANGUAGE_SERVERS"] += f",{name}"


def configure(project, settings="~/.gemini/settings.json", **servers):
    project.write(settings, json.dumps({"acpServer": {"languageServers": servers}}))


#: The entry in `acpServer.languageServers` of `toy_language_server.py`.
TOY = {
    "command": [sys.executable, str(Path(__file__).with_name("toy_language_server.py"))],
    "languages": {".toy": "toy"},
}


def script_toy(project, answers):
    """Use the toy server, which then offers references, renames and imports, and gives these results by method."""
    requires("bwrap")
    configure(project, toy=TOY)
    offers = dict.fromkeys(("referencesProvider", "renameProvider", "definitionProvider"), True)
    offers["workspace"] = {"fileOperations": {"willRename": {"filters": [{"pattern": {"glob": "**"}}]}}}
    usual = {"initialize": {"capabilities": offers}, "textDocument/definition": []}
    project.write("answers.json", json.dumps(usual | answers))


def span(start, end, line=0):
    return {"start": {"line": line, "character": start}, "end": {"line": line, "character": end}}
