"""git makes its own connections, so it is told the proxy and the roots that our HTTP clients would use."""

import contextlib
import subprocess
import tempfile
from collections.abc import Iterator
from pathlib import Path
from urllib.parse import urlsplit

from acp_server.base.network import BadProxyError, Network, is_this_machine
from acp_server.config.files import ConfigError
from sandbox.programs import require_program


@contextlib.contextmanager
def git_environment(url: str, env: dict[str, str]) -> Iterator[dict[str, str]]:
    """`env`, for reaching `url`. What the user has told git itself still wins."""
    if not url.lower().startswith(("http://", "https://")):
        yield env
        return
    network = Network.of(env)
    env = env | _proxy_variables(url, network)
    if not network.certificate_places() or _has_own_roots(url, env):
        yield env
        return
    from acp_server.base.certificates import as_pem

    with tempfile.TemporaryDirectory() as folder:
        bundle = Path(folder) / "roots.pem"
        bundle.write_bytes(as_pem(network))
        yield env | {"GIT_SSL_CAINFO": str(bundle)}


def _proxy_variables(url: str, network: Network) -> dict[str, str]:
    try:
        parts = urlsplit(url)
        proxy = network.proxy_for(parts.scheme, parts.hostname or "", parts.port)
    except BadProxyError as error:
        raise ConfigError(str(error)) from None
    except ValueError:  # git says what is wrong with the address
        return {}
    if is_this_machine(parts.hostname or ""):
        return dict.fromkeys(("no_proxy", "NO_PROXY"), "*")
    return dict.fromkeys((f"{parts.scheme}_proxy", f"{parts.scheme}_proxy".upper()), proxy.url) if proxy else {}


def _has_own_roots(url: str, env: dict[str, str]) -> bool:
    try:
        argv = [require_program("git", env), "config", "--get-urlmatch", "http.sslCAInfo", url]
        asked = subprocess.run(argv, env=env, cwd=Path.home(), stdin=subprocess.DEVNULL, capture_output=True)
    except OSError:  # the fetch says that git is missing
        return True
    return "GIT_SSL_CAINFO" in env or bool(asked.stdout.strip())
