"""The certificates that are trusted: the system's store, and on top of it those that the environment names."""

import contextlib
import functools
import os
import ssl
import threading
from collections.abc import Iterable, Sequence
from pathlib import Path

import httpx2
import webencodings

from acp_server.base.network import Network, unusable_certificates
from acp_server.base.values import value_type

_LOADING = threading.Lock()  # or each of many servers that start together would load them


@value_type
class Certificates:
    context: ssl.SSLContext
    problems: Sequence[str]  # a message for each place that was left out


def certificates_for(network: Network) -> Certificates:
    """Shared until one of the files changes. Blocks the first time."""
    places = tuple(network.certificate_places())
    with _LOADING:
        return _shared(places, tuple(_changed_at(path) for _, path in places))


def no_certificates() -> Certificates:
    """For a connection without TLS, where a library insists on a context. It would refuse every server."""
    return Certificates(ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT), ())


def load_certificates(places: Iterable[tuple[str, str]]) -> Certificates:
    """`places` are as `Network.certificate_places` gives them."""
    context = httpx2.create_ssl_context(trust_env=False)  # the system's own store, by truststore where it is no file
    # Python 3.13 turns on checks that many companies' roots fail, and that browsers, curl and Node do not make.
    context.verify_flags = (context.verify_flags & ~ssl.VERIFY_X509_STRICT) | ssl.VERIFY_X509_PARTIAL_CHAIN
    faults: dict[str, str] = {}
    problems = []
    for variable, path in places:
        if (real := os.path.realpath(path)) not in faults:  # several variables often name one bundle
            faults[real] = _add(context, real)
        if faults[real]:
            problems.append(unusable_certificates(variable, path, faults[real]))
    return Certificates(context, problems)


def as_pem(network: Network) -> bytes:
    """The roots that can be listed, for a library that takes no context."""
    pem = [ssl.DER_cert_to_PEM_cert(der) for der in ssl.create_default_context().get_ca_certs(binary_form=True)]
    for _, path in network.certificate_places():
        with contextlib.suppress(OSError):
            pem += [_pem_in(path)] if os.path.isfile(path) else []
    return "\n".join(pem).encode()


@functools.lru_cache(4)
def _shared(places: tuple[tuple[str, str], ...], changed_at: tuple[int, ...]) -> Certificates:
    return load_certificates(places)


def _add(context: ssl.SSLContext, path: str) -> str:
    """Trust a file or a folder. Returns what is wrong with it, if anything."""
    try:
        if os.path.isdir(path):
            context.load_verify_locations(capath=path)
        elif os.path.isfile(path):
            pem = _pem_in(path)
            context.load_verify_locations(cadata=pem if "-----BEGIN" in pem else Path(path).read_bytes())  # or DER
        else:
            return "is not a file" if os.path.exists(path) else "does not exist"
    except (ssl.SSLError, ValueError):
        return "holds no certificate, or a damaged one"
    except OSError as error:
        return f"cannot be read ({error.strerror})"
    return ""


def _pem_in(path: str) -> str:
    """`ssl` takes only ASCII, and a bundle's comments need not be."""
    text: str = webencodings.decode(Path(path).read_bytes(), "utf-8")[0]
    return text.encode("ascii", "ignore").decode()


def _changed_at(path: str) -> int:
    try:
        return os.stat(path).st_mtime_ns
    except OSError:
        return 0
