"""The environment that a child process gets: no secrets, and nothing that waits on a keyboard. Pure."""

import re
import sys
from collections.abc import Collection, Mapping

from acp_server.base.proxy_secrets import is_proxy_variable
from acp_server.base.values import value_type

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
if sys.platform == "win32":
    _UNATTENDED["PYTHONIOENCODING"] = "utf-8"  # on a pipe it would use the ANSI code page, and fail on other letters

# Short words count only when whole: GIT_AUTHOR_NAME, KEYMAP and TOKENIZERS_PARALLELISM are not secrets.
_SECRET_NAME = (
    r"SECRET|PASSW(OR)?D|PASSPHRASE|CREDENTIAL|TOKEN(?!IZ)|(API|ACCESS|PRIVATE|MASTER|SIGNING|LICENSE)KEY"
    r"|(^|_)(KEYS?|PASS|PAT|CREDS|WEBHOOK)\d*(_|$)|_PWD$|CLIENT_ID$|^GEMINI_CLI_CUSTOM_HEADERS$|^OTEL_.*_HEADERS$"
    r"|(^|_)(O?AUTH|AUTHORIZATION|PRIVATE|CERT|COOKIE|JWT)\d*(?!.*_(UR[IL]|HOST|ENDPOINT|DOMAIN)$)(_|$)"
)
# These look like secrets but only point at things, and ordinary tools break without them.
_HARMLESS_NAME = r"SSH_AUTH_SOCK|SSL_CERT_(FILE|DIR)|PIP_CERT|GIT_CONFIG_KEY_\d+|PASSWORD_STORE_DIR"
TOKEN_SHAPES = (
    r"(?<![\w-])(AIza[\w-]{30}|AQ\.[\w.-]{30}|ya29\.[\w.-]{20}|gh[pousr]_\w{30}|github_pat_\w{30}|glpat-[\w-]{20}"
    r"|A[KS]IA[A-Z0-9]{16}|[sr]k_(live|test)_\w{20}|sk-[\w-]{32}|xox[a-z]-[\w-]{10}|npm_[A-Za-z0-9]{36}"
    r"|hf_[A-Za-z0-9]{30}|eyJ[\w-]{8,}\.eyJ[\w-]{8,}\.)"
)
# A password before a host, as most addresses and Go's and Oracle's have it; a key in its place; or one as a parameter.
_CREDENTIAL_IN_ADDRESS = (
    r"://[^/\s:@]*:[^/\s@]+@|^\w+:[^\s@/]+@(tcp|unix)\(|:thin:\w+/\S+@|://[\w-]{16,}@"
    r"|(?i:(^|[?&; ])\w*(password|pwd|key|token|secret|sig|signature)=[^&; ])"
)
_SECRET_VALUE = (
    r"-----BEGIN [A-Z ]*(PRIVATE KEY|CERTIFICATE)|(?i:authorization: *\w+ +\S)"
    f"|{_CREDENTIAL_IN_ADDRESS}|{TOKEN_SHAPES}"
)


@value_type
class VariableFilter:
    """Which variables are withheld: `security.environmentVariableRedaction`."""

    allowed: Collection[str] = ()
    blocked: Collection[str] = ()
    withholds_secrets: bool = True


def command_environment(
    inherited: Mapping[str, str], rules: VariableFilter, granted: Collection[str] = ()
) -> dict[str, str]:
    allowed = {name.upper() for name in (*rules.allowed, *granted)}
    blocked = {name.upper() for name in rules.blocked}

    def withheld(name: str, value: str) -> bool:
        return name in blocked or (rules.withholds_secrets and name not in allowed and is_secret(name, value))

    kept = {name: value for name, value in inherited.items() if name and not withheld(name.upper(), value)}
    if any(name.startswith("GIT_CONFIG_VALUE_") for name in inherited.keys() - kept.keys()):
        kept.pop("GIT_CONFIG_COUNT", None)  # git refuses to start when a counted value is missing
    return kept | _UNATTENDED


def is_secret(name: str, value: str) -> bool:
    if is_proxy_variable(name):  # without it, nothing reaches the network; its password is masked in the output
        return False
    by_name = re.search(_SECRET_NAME, name) and not re.fullmatch(_HARMLESS_NAME, name)
    return bool(by_name or re.search(_SECRET_VALUE, value))
