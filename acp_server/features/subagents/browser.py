"""`browser_agent`: a local agent whose tools are `chrome-devtools-mcp`'s, behind the limits of `agents.browser`."""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any
from urllib.parse import unquote, urlsplit

from acp_server.agent.agent import Agent
from acp_server.agent.events import Stop
from acp_server.agent.plugin import Call, Halt, Plugin
from acp_server.agent.tool import Tool, ToolError
from acp_server.base.markdown import code
from acp_server.base.private_files import PRIVATE_FOLDER
from acp_server.config.files import ConfigError
from acp_server.config.paths import state_dir
from acp_server.config.sections.agents import Browser
from acp_server.features.subagents.local import run_local
from acp_server.features.subagents.task import Connect, Report, Task
from sandbox.programs import find_program

_DOMAIN = re.compile(r"\*|(\*\.)?[a-z0-9_-]+(\.[a-z0-9_-]+)*")
_EMBEDDED = re.compile(r"https?://[^\s&#?/]+", re.IGNORECASE)
SERVER = "browser_agent"
_PROGRAM, _VERSION = "chrome-devtools-mcp", "1.13.0"
_BROWSERS = ("google-chrome", "google-chrome-stable", "chromium", "chromium-browser")
_QUIET = {f"CHROME_DEVTOOLS_MCP_NO_{what}": "1" for what in ("USAGE_STATISTICS", "UPDATE_CHECKS", "CONFIG_DISCOVERY")}
_FLAGS = ("--no-usage-statistics", "--no-performance-crux", "--no-file-navigations", "--no-page-id-routing")
_SENSITIVE = ("upload_file", "evaluate_script")
_TOOLS = (
    *("navigate_page", "new_page", "list_pages", "select_page", "close_page", "wait_for", "handle_dialog"),
    *("take_snapshot", "take_screenshot", "click", "hover", "drag", "fill", "fill_form", "type_text", "press_key"),
    *_SENSITIVE,
)
#: By these, a harmless tool would write a file, read one or run a script, past the rules for doing so.
_SIDE_DOORS = ("filePath", "sourcePath", "initScript")


class Sites:
    """Which addresses `agents.browser.allowedDomains` lets the browser reach."""

    def __init__(self, domains: Sequence[str]) -> None:
        """`*.example.com` covers `example.com` too. Raises `ConfigError`."""
        self._hosts: list[str] = []
        for written in domains:
            domain = _ascii(written)
            if not _DOMAIN.fullmatch(domain):
                raise ConfigError(
                    f"`agents.browser.allowedDomains`: {written[:100]!r} is not a domain. "
                    "Write `example.com`, `*.example.com` or `*`, with no scheme, port or path."
                )
            self._hosts += dict.fromkeys([domain, domain.removeprefix("*.")])
        if not self._hosts:
            raise ConfigError("`agents.browser.allowedDomains` is empty. Name a domain, or `*` for all.")

    def url_patterns(self) -> list[str]:
        """What the browser enforces on links, redirects and all that a page loads. Empty for no limit."""
        return [] if "*" in self._hosts else [f"*://{host}:*/*" for host in self._hosts]

    def allow(self, url: str) -> bool:
        """An address inside this one counts too, since a translator or a cache would fetch it."""
        return url == "about:blank" or all(map(self._allow_host, [url, *_EMBEDDED.findall(unquote(url))]))

    def _allow_host(self, url: str) -> bool:
        try:
            parts = urlsplit(url.strip().replace("\\", "/"))  # as browsers read a backslash
        except ValueError:
            return False
        host = _ascii(parts.hostname or "")
        if parts.scheme not in ("http", "https") or not host:
            return False
        return any(host.endswith(each[1:]) if each.startswith("*") else host == each for each in self._hosts)


def _ascii(host: str) -> str:
    try:
        return host.lower().encode("idna").decode()
    except UnicodeError:
        return ""


async def run_browser(task: Task, options: Browser, connect: Connect, env: Mapping[str, str]) -> Report:
    try:
        sites = Sites(options.allowed_domains)
    except ConfigError as error:
        raise ToolError(str(error)) from None
    async with connect({SERVER: _server(options, sites, task.caller.view.workspace.root, env)}, task) as tools:
        return await run_local(task, BrowserGuard(tools, options, sites))


def _server(options: Browser, sites: Sites, root: Path, env: Mapping[str, str]) -> Mapping[str, Any]:
    if installed := find_program(_PROGRAM, env):
        command, args = installed, []
    elif npx := find_program("npx", env):
        command, args = npx, ["--yes", f"{_PROGRAM}@{_VERSION}"]
    else:
        raise ToolError(f"The browser agent needs Node.js: neither `{_PROGRAM}` nor `npx` is on PATH.")
    args += [*_FLAGS, *(f"--allowedUrlPattern={each}" for each in sites.url_patterns())]
    args += ["--autoConnect"] if options.session_mode == "existing" else _launch_flags(options, root, env)
    # Not in the project, whose `.npmrc` and `node_modules` would choose what npx runs.
    state_dir().mkdir(mode=PRIVATE_FOLDER, parents=True, exist_ok=True)
    return {"command": command, "args": args, "env": _QUIET, "cwd": str(state_dir())}


def _launch_flags(options: Browser, root: Path, env: Mapping[str, str]) -> list[str]:
    profile = root / Path(options.profile_path).expanduser() if options.profile_path else state_dir() / "browser"
    flags = ["--isolated" if options.session_mode == "isolated" else f"--userDataDir={profile}"]
    if found := next(filter(None, (find_program(name, env) for name in _BROWSERS)), None):
        flags.append(f"--executablePath={found}")  # otherwise the server looks for Chrome in its usual place
    return [*flags, "--headless"] if options.headless else flags


class BrowserGuard(Plugin):
    """Comes after the session's plug-ins, so it sees a call as hooks have left it."""

    def __init__(self, tools: Sequence[Tool], options: Browser, sites: Sites) -> None:
        self._options, self._sites = options, sites
        wanted = [name for name in _TOOLS if not (name == "upload_file" and options.block_file_uploads)]
        self._tools = [tool for tool in tools if tool.mcp_tool in wanted]
        self._actions = 0

    def tools(self) -> Sequence[Tool]:
        return self._tools

    async def before_call(self, agent: Agent, call: Call) -> None:
        if call.tool not in self._tools:
            return
        self._actions += 1
        if self._actions > (limit := self._options.max_actions_per_task):
            raise Halt(Stop.MAX_STEPS, f"Reached the {limit} actions that `agents.browser.maxActionsPerTask` allows.")
        if (url := call.args.get("url")) and not self._sites.allow(str(url)):
            raise Halt(Stop.REFUSAL, f"{code(str(url)[:200])} is outside `agents.browser.allowedDomains`.")
        if used := [name for name in _SIDE_DOORS if call.args.get(name)]:
            raise ToolError(f"The browser agent cannot use `{used[0]}`. Call again without it.")
        if self._options.confirm_sensitive_actions and call.tool.mcp_tool in _SENSITIVE:
            call.ask("`agents.browser.confirmSensitiveActions` asks about this.")
