"""The values in a secret file that are secret by name or by shape. Pure.

Each is then masked wherever it turns up, so a word must not be among them. A password that is short, or a plain word,
is masked only after its label.
"""

import re
from collections.abc import Iterator
from pathlib import Path
from urllib.parse import unquote

from acp_server.base.environment import TOKEN_SHAPES, is_secret
from acp_server.base.redaction import SHORTEST_SECRET
from acp_server.config.env_files import parse
from acp_server.config.secret_files import Secrecy

_VALUE = r"""(?:"(?P<double>[^"\n]*)"|'(?P<single>[^'\n]*)'|(?P<bare>[^\s"'<{\[][^\s<]*))"""
#: As JSON, YAML, TOML, INI, XML and .netrc have it.
_PAIR = re.compile(
    rf"""(?<![\w.-])(?=(?P<name>[\w.-]{{1,100}}+)["']?(?:[ \t]*[=:>][ \t]*|(?<=password)\s+){_VALUE})""", re.IGNORECASE
)
_SHAPES = (
    rf"(?P<secret>(?:{TOKEN_SHAPES})[\w.-]*+)",
    r"://[^/\s:@]*:(?P<secret>[^/\s@]+)@",
    r"://(?P<secret>[\w-]{16,})@",
    r"://\S{0,100}hooks?\b\S{0,100}/(?P<secret>[\w-]{20,})",  # whoever has a webhook's address can post to it
    r"(?m)^[\w-]+=\w+:(?P<secret>[^\s@/]+)@(?:tcp|unix)\(",
    r"""(?i)[?&;]\w{0,30}(?:password|pwd|key|token|secret|sig|signature)=(?P<secret>[^&;\s"']+)""",
    r"(?m)^(?:[^:\s#]+:)(?:\d+|\*):(?:[^:\n]+:){2}(?P<secret>\S+)",  # .pgpass
    r"\A\s*(?P<secret>[\w.+/-]{20,}=*)\s*\Z",  # a file that is one token
)
_PRIVATE_KEY = re.compile(r"PRIVATE KEY[A-Z ]*-----(?P<body>[^-]*+(?:-(?!----)[^-]*+)*+)")
#: These say where a secret is, or what kind it is.
_ABOUT_A_SECRET = re.compile(
    r"(?!.*WEBHOOK).*_(UR[IL]|PATH|FILE|DIR|HOST|DOMAIN|NAME|USER(NAME)?|EMAIL|TYPE|PROVIDER|METHOD|ALGORITHM|HEADER"
    r"|PREFIX|ISSUER|AUDIENCE|SCOPES?|REGION|TTL|TIMEOUT|EXPIR\w+|AGE|CLIENT_ID)|CLIENT_ID|(.*_)?PUBLI(C|SHABLE)_.*"
)
_PLAIN_WORD = re.compile(r"[A-Z]?[a-z]{1,12}")
_PLACEHOLDER = re.compile(
    r"(.)\1+|\$[{(]?\w+[})]?|<.*>|[~.]{0,2}/[\w./-]*\.\w+|/run/secrets/\S+"
    r"|(?i:(your|my|change|replace|example)[a-z_-]*|[a-z_-]*[_-]here|true|false)"
)
_LABELLED = re.compile(
    r"""(?i)(?P<label>(?<![\w.-])[\w.-]{0,100}(?:pass(?:w(?:or)?d|phrase)?|pwd|secret|token)["']?"""
    r"""(?:[ \t]*[=:][ \t]*|(?<=password)[ \t]+)["']?)(?P<secret>(?<=")[^"\n]+|(?<=')[^'\n]+|[^\s"'=:{\[]\S*)"""
)
_LOGIN = re.compile(r"(?P<label>//[^/\s:@]*:)(?P<secret>[^/\s@]+)@")
#: A project's code and compose files have these too, and the model must be able to edit those lines.
_STOCK_PASSWORDS = re.compile(r"postgres|mysql|redis|root|admin|guest|test|dev|pass(word)?|secret|null|none|[01]", re.I)
_PASSWORD_NAME = re.compile("PASS|PWD|SECRET|TOKEN")
_WORDS = re.compile(r"[a-z]+([_.-][a-z]+)?")  # as a name in code is


def secret_values(text: str, secrecy: Secrecy) -> set[str]:
    found = [hit["secret"] for shape in _SHAPES for hit in re.finditer(shape, text)]
    found += [unquote(value) for value in found]
    found += [line for key in _PRIVATE_KEY.finditer(text) for line in _encoded_lines(key["body"])]
    found += [value for name, value in _pairs(text, secrecy) if _is_secret_by_name(name, value)]
    return {value for value in found if not (_PLAIN_WORD.fullmatch(value) or _PLACEHOLDER.fullmatch(value))}


def labelled_passwords(text: str) -> set[tuple[str, str]]:
    """Each with what stands before it: as the file has it, and for a variable as programs print it."""
    settings = re.sub(r"(?m)^[ \t]*#(?!.*=).*", "", text)  # a comment's prose can mention a password
    found = {(hit["label"], hit["secret"]) for shape in (_LABELLED, _LOGIN) for hit in shape.finditer(settings)}
    found = {(label, secret) for label, secret in found if _is_masked_only_by_label(secret)}
    variables = [(label.partition("=")[0].strip(), secret) for label, secret in found if "=" in label]
    return found | {
        (name + joint, secret) for name, secret in variables for joint in ("=", ": ", ": '", "': '", '": "')
    }


def _is_masked_only_by_label(password: str) -> bool:
    if _STOCK_PASSWORDS.fullmatch(password) or _PLACEHOLDER.fullmatch(password):
        return False
    return len(password) < SHORTEST_SECRET or bool(_PLAIN_WORD.fullmatch(password))


def private_key_lines(text: str) -> list[str]:
    """The full lines of any key in the text. Code that parses keys has the heading too."""
    bodies = (key["body"] for key in re.finditer(rf"BEGIN [A-Z ]*{_PRIVATE_KEY.pattern}", text))
    return [line for body in bodies for line in _encoded_lines(body) if re.fullmatch(r"(?=.*[g-zG-Z]).{64,}", line)]


def _encoded_lines(body: str) -> list[str]:
    return re.findall(r"[A-Za-z0-9+/]{16,}=*", body.replace("\\n", "\n"))


def _pairs(text: str, secrecy: Secrecy) -> Iterator[tuple[str, str]]:
    if secrecy is Secrecy.VALUES:
        yield from parse(Path(), text.replace("\0", "")).variables.items()
    # Also for variables: this finds those in comments, and each as it is written.
    for pair in _PAIR.finditer(text):
        yield pair["name"], pair["double"] or pair["single"] or (pair["bare"] or "").rstrip(",;")


def _is_secret_by_name(name: str, value: str) -> bool:
    name = re.sub(r"(?<=[a-z])(?=[A-Z])|[.-]", "_", name).upper()
    if not is_secret(name, "") or _ABOUT_A_SECRET.fullmatch(name):
        return False
    return bool(_PASSWORD_NAME.search(name)) or not _WORDS.fullmatch(value)
