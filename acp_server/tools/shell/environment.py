"""The environment that a command gets: no secrets, and nothing that waits on a keyboard. Pure."""

import re
from collections.abc import Mapping

from acp_server.tools.shell.options import ShellOptions

_UNATTENDED = {
    "GEMINI_CLI": "1",  # scripts written for Gemini CLI look for it
    "TERM": "dumb",
    "PAGER": "cat",
    "GIT_PAGER": "cat",
    "EDITOR": "false",
    "VISUAL": "false",
    "GIT_EDITOR": "true",  # keeps the message that git proposes, as `rebase --continue` needs
    "GIT_TERMINAL_PROMPT": "0",
    "GCM_INTERACTIVE": "never",
    "SSH_ASKPASS_REQUIRE": "never",
    "DEBIAN_FRONTEND": "noninteractive",
    "PYTHONUNBUFFERED": "1",  # or a script that prints steadily would look silent
}

# Short words count only when whole: GIT_AUTHOR_NAME, KEYMAP and TOKENIZERS_PARALLELISM are not secrets.
_SECRET_NAME = (
    r"SECRET|PASSW(OR)?D|PASSPHRASE|CREDENTIAL|TOKEN(?!IZ)|(API|ACCESS|PRIVATE|MASTER|SIGNING|LICENSE)KEY"
    r"|(^|_)(KEYS?|PASS|PAT|O?AUTH|AUTHORIZATION|CREDS|PRIVATE|CERT|COOKIE|DSN|JWT|WEBHOOK)\d*(_|$)|_PWD$"
    r"|CLIENT_ID$|DB_UR[IL]$|DATABASE_UR[IL]$|CONNECTION_?STRING|^GEMINI_CLI_CUSTOM_HEADERS$|^OTEL_.*_HEADERS$"
)
# These look like secrets but only point at things, and ordinary tools break without them.
_HARMLESS_NAME = r"SSH_AUTH_SOCK|SSL_CERT_(FILE|DIR)|PIP_CERT|GIT_CONFIG_KEY_\d+|PASSWORD_STORE_DIR"
TOKEN_SHAPES = (
    r"(?<![\w-])(AIza[\w-]{30}|AQ\.[\w.-]{30}|ya29\.[\w.-]{20}|gh[pousr]_\w{30}|github_pat_\w{30}|glpat-[\w-]{20}"
    r"|A[KS]IA[A-Z0-9]{16}|[sr]k_(live|test)_\w{20}|sk-[\w-]{32}|xox[a-z]-[\w-]{10}|npm_[A-Za-z0-9]{36}"
    r"|hf_[A-Za-z0-9]{30}|eyJ[\w-]{8,}\.eyJ[\w-]{8,}\.)"
)
_SECRET_VALUE = (
    r"-----BEGIN [A-Z ]*(PRIVATE KEY|CERTIFICATE)|://[^/\s:@]*:[^/\s@]+@|(?i:authorization: *\w+ +\S)"
    f"|{TOKEN_SHAPES}"
)


def command_environment(inherited: Mapping[str, str], options: ShellOptions) -> dict[str, str]:
    allowed = {name.upper() for name in options.allowed_variables}
    blocked = {name.upper() for name in options.blocked_variables}

    def withheld(name: str, value: str) -> bool:
        return name in blocked or (options.redact_environment and name not in allowed and _is_secret(name, value))

    kept = {name: value for name, value in inherited.items() if name and not withheld(name.upper(), value)}
    if any(name.startswith("GIT_CONFIG_VALUE_") for name in inherited.keys() - kept.keys()):
        kept.pop("GIT_CONFIG_COUNT", None)  # git refuses to start when a counted value is missing
    return kept | _UNATTENDED


def _is_secret(name: str, value: str) -> bool:
    by_name = re.search(_SECRET_NAME, name) and not re.fullmatch(_HARMLESS_NAME, name)
    return bool(by_name or re.search(_SECRET_VALUE, value))
