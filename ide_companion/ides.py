"""The IDEs that we know, and the signs of each. Pure."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import PureWindowsPath


@dataclass(frozen=True)
class Ide:
    name: str
    title: str
    family: str = ""  # the IDE whose signs this one shows too
    variables: Sequence[str] = ()  # NAME, or NAME=text that its value holds
    programs: Sequence[str] = ()
    hints: Sequence[str] = ()  # in the command line of the Java or Node that runs it


def _jetbrains(name: str, title: str, program: str = "") -> Ide:
    return Ide(name, title, "jetbrains", programs=[program or name], hints=[f"-didea.paths.selector={name}"])


#: Where the variables of several are set, the first wins.
IDES = (
    Ide("antigravity", "Antigravity", "vscode", ["ANTIGRAVITY_CLI_ALIAS"], ["antigravity"], [".antigravity-server"]),
    Ide("devin", "Devin", "vscode", ["__COG_BASHRC_SOURCED"]),
    Ide("replit", "Replit", "vscode", ["REPLIT_USER"]),
    Ide("cursor", "Cursor", "vscode", ["CURSOR_TRACE_ID"], ["cursor"], [".cursor-server"]),
    Ide("codespaces", "GitHub Codespaces", "vscode", ["CODESPACES"]),
    Ide("cloudshell", "Cloud Shell", "vscode", ["EDITOR_IN_CLOUD_SHELL", "CLOUD_SHELL"]),
    Ide("trae", "Trae", "vscode", ["TERM_PRODUCT=trae"], ["trae"], [".trae-server"]),
    Ide("firebasestudio", "Firebase Studio", "vscode", ["MONOSPACE_ENV"]),
    Ide("positron", "Positron", "vscode", ["POSITRON=1"], ["positron"], [".positron-server"]),
    Ide("neovim", "Neovim", "", ["NVIM"], ["nvim"]),
    Ide("sublimetext", "Sublime Text", "", ["TERM_PROGRAM=sublime"], ["sublime_text", "sublime text"]),
    Ide("zed", "Zed", "", ["ZED_SESSION_ID", "TERM_PROGRAM=zed"], ["zed", "zed-editor", "zeditor"]),
    Ide("xcode", "Xcode", "", ["XCODE_VERSION_ACTUAL"], ["xcode"]),
    _jetbrains("intellijidea", "IntelliJ IDEA", "idea"),
    _jetbrains("webstorm", "WebStorm"),
    _jetbrains("pycharm", "PyCharm"),
    _jetbrains("goland", "GoLand"),
    _jetbrains("androidstudio", "Android Studio", "studio"),
    _jetbrains("clion", "CLion"),
    _jetbrains("rustrover", "RustRover"),
    _jetbrains("datagrip", "DataGrip"),
    _jetbrains("phpstorm", "PhpStorm"),
    Ide("jetbrains", "JetBrains IDE", "", ["TERMINAL_EMULATOR=jetbrains"], ["rider", "rubymine"], ["-didea."]),
    Ide("vscodefork", "A fork of VS Code", "vscode", [], ["codium", "vscodium", "code-oss", "windsurf", "kiro"]),
    Ide(
        "vscode",
        "VS Code",
        variables=["TERM_PROGRAM=vscode"],
        programs=["code", "code-insiders", "code - insiders", "code-server", "visual studio code"],
        hints=[".vscode-server", "code-server"],
    ),
)

_RUNTIMES = ("java", "javaw", "node", "electron")
_DECORATION = re.compile(r"( helper.*)?(64)?(\.exe|\.sh|\.appimage)?$")


def is_family(ide: Ide) -> bool:
    return any(other.family == ide.name for other in IDES)


def named(name: str) -> Ide | None:
    """By a client's name for itself, such as `JetBrains.WebStorm`, `Zed Preview` or `CodeCompanion.nvim`."""
    words = re.findall(r"[a-z0-9]+", name.lower())
    runs = {"".join(words[start:end]) for end in range(len(words) + 1) for start in range(max(end - 3, 0), end)}
    exact = (ide for ide in IDES if runs & {ide.name, _squashed(ide.title)})
    # Many names have "code" or "studio" in them.
    by_program = (ide for ide in IDES if runs & ({*map(_squashed, ide.programs)} - {"code", "studio"}))
    return next(exact, None) or next(by_program, None)


def shown_by(env: Mapping[str, str]) -> list[Ide]:
    def is_set(sign: str) -> bool:
        name, _, text = sign.partition("=")
        return bool(env.get(name)) and text in env[name].lower()

    return [ide for ide in IDES if any(map(is_set, ide.variables))]


def running_as(program: str, command_line: Sequence[str]) -> Ide | None:
    name = _DECORATION.sub("", PureWindowsPath(program).name.lower(), count=1)  # splits on either slash
    if name not in _RUNTIMES:
        return next((ide for ide in IDES if name in ide.programs), None)
    line = " ".join(command_line).lower()
    return next((ide for ide in IDES if any(hint in line for hint in ide.hints)), None)


def _squashed(name: str) -> str:
    return re.sub(r"[^a-z0-9]", "", name.lower())
