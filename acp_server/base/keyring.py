"""The system's keyring, where there is one. Every call can block, or bring up a dialog: use a thread."""

import contextlib
import functools
import secrets


class KeyringLockedError(Exception):
    pass


def put(service: str, entry: str, value: str) -> bool:
    """False if it is not kept: there is no keyring, it is locked, or the value is too long for it."""
    import keyring

    try:
        keyring.set_password(service, entry, value)
        return keyring.get_password(service, entry) == value  # a disabled keyring accepts a value and drops it
    except Exception:  # back ends let their system's own errors through
        return False


def get(service: str, entry: str) -> str | None:
    import keyring

    try:
        return keyring.get_password(service, entry)
    except Exception as error:
        raise KeyringLockedError from error


def drop(service: str, entry: str) -> None:
    import keyring

    with contextlib.suppress(Exception):
        keyring.delete_password(service, entry)


def put_new(service: str, label: str, value: str) -> str | None:
    """Keep it under a name that is never used again, and return that, so that `get_once` can remember it."""
    entry = f"{label} {secrets.token_hex(4)}"
    return entry if put(service, entry, value) else None


get_once = functools.lru_cache(256)(get)
