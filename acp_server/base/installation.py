"""How this copy was installed, and so the command that adds an extra to it.

The project is not on PyPI, so its bare name must never be given to an installer: that finds nothing, or a stranger's
package. Installers record the real source in `direct_url.json` (PEP 610).
"""

import importlib.util
import json
import os
import shlex
import subprocess
import sys
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from acp_server import NAME

#: A module that each extra brings.
EXTRAS = {"a2a": "a2a", "telemetry": "grpc"}


def cache_folder() -> Path | None:
    """`uvx` and `pipx run` keep their environments in a folder that is tagged as a cache, and clear it."""
    return next((folder for folder in Path(sys.prefix).parents if os.path.exists(folder / "CACHEDIR.TAG")), None)


def how_to_add(extra: str) -> str:
    """A clause that starts with "run"."""
    from importlib import metadata

    # `uv tool install` removes the extras that it is not given again.
    extras = {extra, *(name for name, module in EXTRAS.items() if importlib.util.find_spec(module))}
    record = next(iter(metadata.distributions(name=NAME)), None)
    origin = json.loads((record and record.read_text("direct_url.json")) or "{}")
    if Path(sys.prefix, "uv-receipt.toml").exists() or cache_folder():
        installer = ["uv", "tool", "install"]
    elif record and (record.read_text("INSTALLER") or "").strip() == "uv":
        installer = ["uv", "pip", "install", "--python", sys.executable]
    else:
        installer = [sys.executable, "-m", "pip", "install"]
    return advice(installer, origin, extras)


def advice(installer: Sequence[str], origin: Mapping[str, Any], extras: Iterable[str]) -> str:
    """`origin` is the content of `direct_url.json`."""
    from urllib.request import url2pathname

    wanted, url = f"[{','.join(sorted(extras))}]", origin.get("url", "")
    path = url2pathname(urlsplit(url).path) if url.startswith("file:") else None
    if not url or (path and not os.path.exists(path)):
        return f"run `{_line([*installer, f'.{wanted}'])}` in a clone of {NAME}"
    if origin.get("dir_info", {}).get("editable"):
        return f"run `{_line([*installer, '--editable', f'{path}{wanted}'])}`"
    if vcs := origin.get("vcs_info"):
        revision = vcs.get("requested_revision")
        if installer[0] != "uv":  # the pip that comes with Python 3.11 refuses a repository's URL that has no host
            url = url.replace("file:///", "file://localhost/", 1)
        url = f"{vcs['vcs']}+{url}" + (f"@{revision}" if revision else "")
    return f"run `{_line([*installer, f'{NAME}{wanted} @ {url}'])}`"


def _line(words: Sequence[str]) -> str:
    return subprocess.list2cmdline(words) if sys.platform == "win32" else shlex.join(words)
