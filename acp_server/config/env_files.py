"""Finding and reading `.env` files."""

import io
import re
from collections.abc import Iterable
from dataclasses import field
from pathlib import Path

from acp_server.base.values import value_type
from acp_server.config import held
from acp_server.config.files import ConfigError
from acp_server.config.paths import gemini_dir, is_home

MAX_LINES_NAMED = 5
#: These say what is trusted, where rules are kept and how commands are confined, so no project may set them.
_CONTROLS = re.compile(
    r"GEMINI_CLI_(?!CUSTOM_HEADERS$|USE_COMPUTE_ADC$).*|GEMINI_RESTRICTED_MODE|GEMINI_SANDBOX.*|ACP_SERVER_.*"
    r"|SANDBOX(_(FLAGS|MOUNTS|ENV|PORTS|SET_UID_GID))?|SEATBELT_PROFILE|HOME|USERPROFILE|XDG_.*"
    r"|GEMINI_TELEMETRY_.*|OTLP_GOOGLE_CLOUD_PROJECT",  # nor where telemetry goes
    re.IGNORECASE,
)
#: These choose where prompts and keys go, or have a program load code. Any program may read more of its own.
_STEERING = re.compile(
    r"GEMINI_(CLI_CUSTOM_HEADERS|CLI_USE_COMPUTE_ADC|(WRITE_)?SYSTEM_MD)|GOOGLE_(GEMINI|VERTEX)_BASE_URL"
    r"|(HTTPS?|ALL)_PROXY|SSL_CERT_(FILE|DIR)|(REQUESTS|CURL)_CA_BUNDLE|NODE_(OPTIONS|PATH|EXTRA_CA_CERTS)"
    r"|PATH|BASH_(ENV|FUNC_.*)|ZDOTDIR|(LD|DYLD)_.*|GIT_(SSH|SSH_COMMAND|ASKPASS|EXEC_PATH|EXTERNAL_DIFF|CONFIG.*)"
    r"|PYTHON(PATH|HOME|USERBASE)|PERL5(OPT|LIB)|RUBY(OPT|LIB)|JAVA_TOOL_OPTIONS|NPM_CONFIG_.*|(PIP|UV)_.*INDEX.*",
    re.IGNORECASE,
)


@value_type
class EnvFile:
    path: Path
    variables: dict[str, str] = field(repr=False)
    problem: str = ""
    skipped: str | None = field(default="", repr=False)  # the lines that it is about; None if nothing could be read

    @property
    def is_plain(self) -> bool:
        """Whether the file is outside a `.gemini` folder, and so may well be an application's own."""
        return self.path.parent.name != ".gemini"

    @property
    def steering(self) -> dict[str, str]:
        """The variables whose change in a project's file waits to be accepted."""
        return {name: value for name, value in sorted(self.variables.items()) if _STEERING.fullmatch(name)}


def is_control(name: str) -> bool:
    return bool(_CONTROLS.fullmatch(name))


def user_env_paths() -> list[Path]:
    return [gemini_dir() / ".env", gemini_dir().parent / ".env"]


def user_variables() -> dict[str, str]:
    """The variables of the user's own `.env` file, for work that belongs to no project."""
    file = read_first(user_env_paths())
    return file.variables if file else {}


def project_env_paths(root: Path, *, plain: bool = True) -> list[Path]:
    """Where a project's `.env` files may be.

    Nearest first, up to the home folder. Without `plain`, only those in a `.gemini` folder.
    """
    paths = []
    for folder in (root, *root.parents):
        if is_home(folder):
            break
        paths += [folder / ".gemini" / ".env", *([folder / ".env"] if plain else [])]
    return paths


def read_first(paths: Iterable[Path]) -> EnvFile | None:
    # A virtual environment is often a folder named .env.
    path = next(filter(held.exists, paths), None)
    if path is None:
        return None
    try:
        return parse(path, held.read_text(path) or "")
    except ConfigError as error:
        return EnvFile(path, {}, str(error), None)


def parse(path: Path, text: str) -> EnvFile:
    from dotenv.parser import parse_stream

    if "\0" in text:
        raise ConfigError(f"{path}: holds NUL bytes. Save it as UTF-8.")
    variables, bad_lines, skipped = {}, [], ""
    for binding in parse_stream(io.StringIO(text)):
        if binding.error:
            written = binding.original.string  # starts with the blank lines before it
            skipped += written
            bad_lines.append(binding.original.line + written.removesuffix(written.lstrip()).count("\n"))
        elif binding.key and binding.value is not None and "=" not in binding.key:
            variables[binding.key] = binding.value
    lines = ", ".join(map(str, bad_lines[:MAX_LINES_NAMED]))
    problem = f"{path}, line {lines}: skipped, since it is not NAME=value." if lines else ""
    return EnvFile(path, variables, problem, skipped)
