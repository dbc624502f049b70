"""`acp-server auth`: store a way to reach the model, show it, or forget it. Editors run this in a terminal to sign in.

A key is never an argument, where the shell's history and the process list would show it.
"""

import argparse
import getpass
import os
import subprocess
import sys
from pathlib import Path

import webencodings

from acp_server import NAME
from acp_server.config.configuration import Configuration
from acp_server.config.files import ConfigError
from acp_server.models.access import SIGN_IN_HELP, check_key, cloud_names, find_access, method_named_by
from acp_server.models.built_in import BuiltInProvider, Origin, built_in_providers
from acp_server.models.credentials import (
    Method,
    SignIn,
    credentials_path,
    forget_sign_in,
    provider_keys_path,
    store_provider_key,
    store_sign_in,
)
from acp_server.models.providers import allowed_access
from sandbox.programs import find_program

MAX_KEY_BYTES = 16_384
_METHODS = {"key": Method.API_KEY, "google": Method.GOOGLE_ACCOUNT, "vertex": Method.VERTEX}
_PROVIDERS = {name: provider for name, provider in built_in_providers().items() if not provider.is_local}
# Short lines, because an editor's terminal is narrow.
_MENU = {
    "key": ("A Gemini API key", "https://aistudio.google.com/apikey"),
    "google": ("Your Google account", "Needs gcloud and a Cloud project"),
    "vertex": ("Vertex AI", "A service account, or a Vertex key"),
    **{name: (f"An {provider.title} API key", provider.keys_page) for name, provider in _PROVIDERS.items()},
}
_LOGIN = ["auth", "application-default", "login"]


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.epilog = f"On a terminal it asks for what it needs. In a script, pipe the key in: `{NAME} auth < FILE`."
    action = parser.add_mutually_exclusive_group()
    action.add_argument("--method", type=str.lower, choices=[*_METHODS, *_PROVIDERS], help="how to reach the model")
    action.add_argument("--status", action="store_true", help="show the access in use; exit with 1 if there is none")
    action.add_argument("--sign-out", action="store_true", help="forget the stored sign-in and keys")
    parser.add_argument("--project", metavar="ID", help="the Google Cloud project, for google and vertex")
    parser.add_argument("--location", help="the Google Cloud location (default: global)")


def run(arguments: argparse.Namespace) -> int:
    if arguments.status:
        return _show_status()
    if arguments.sign_out:
        _sign_out()
        return 0
    can_ask = bool(sys.stdin and sys.stdin.isatty())
    try:
        name = _choose_method(arguments, can_ask)
        if provider := _PROVIDERS.get(name):
            return _store_key(provider, _ask_key(f"{provider.title} API key") if can_ask else _piped_key())
        sign_in = (_ask if can_ask else _take_from_script)(_METHODS[name], arguments)
    except (EOFError, KeyboardInterrupt):
        print("\nNothing was changed.", file=sys.stderr)
        return 1
    print(f"Saved in {store_sign_in(sign_in)}. `{NAME} doctor` tries it.")
    if method_named_by(os.environ):
        print(f"Variables in this shell choose access too, and come first. `{NAME} auth --status` shows the result.")
    return 0


def _store_key(provider: BuiltInProvider, key: str) -> int:
    if not key:
        raise ConfigError(f"No key was piped in. Run `{NAME} auth --method {provider.name} < FILE`.")
    print(f"Saved in {store_provider_key(provider.name, key)}. `{NAME} doctor` tries it.")
    print(f"Choose a model such as {provider.name}/{next(iter(provider.offered))} in the picker, or with --model.")
    if os.environ.get(provider.key_variable, "").strip():
        print(f"{provider.key_variable} is set in this shell, and comes first.")
    return 0


def _show_status() -> int:
    from acp_server.agent.models import built_in_access

    configuration = Configuration(Path.cwd())
    has_gemini, own = _show_gemini(configuration), built_in_access(configuration).models()
    chosen = own.get(configuration.settings.model.name or "")
    built_in = [
        each
        for each in own.built_in.values()
        if each.origin is not Origin.NOWHERE or (each.is_usable and chosen and chosen.access == each)
    ]
    for access in built_in:
        print(access.problem or f"Models named {access.provider.name}/MODEL use {access.describe()}.")
    for name, provider in configuration.settings.acp_server.providers.items() if own.in_settings else ():
        print(f"Models named {name}/MODEL use {provider.base_url}, from your settings.")
    if has_gemini or own.in_settings or not all(access.problem for access in built_in):
        return 0
    print(f"Not signed in. {SIGN_IN_HELP}")
    return 1


def _show_gemini(configuration: Configuration) -> bool:
    env = configuration.env
    access = allowed_access(env, configuration.settings.security.auth, without_app=configuration.command_env)
    if access is None:
        return False
    origin = "variables in this shell" if method_named_by(os.environ) else credentials_path()
    if access != find_access(os.environ):
        origin = f"settings or a .env file (see `{NAME} config`)"
    print(f"Using {access.describe()}, as chosen by {origin}.")
    if access.project:
        print(f"Project {access.project}, location {access.location or 'global'}.")
    return True


def _sign_out() -> None:
    stored = any(map(os.path.lexists, (credentials_path(), provider_keys_path())))
    forget_sign_in()
    print("Signed out." if stored else "No sign-in was stored.")
    if method_named_by(os.environ) or any(os.environ.get(each.key_variable) for each in _PROVIDERS.values()):
        print("Variables in this shell still choose access to a model.")


def _piped_key() -> str:
    data = sys.stdin.buffer.read(MAX_KEY_BYTES + 1) if sys.stdin else b""
    if len(data) > MAX_KEY_BYTES:
        raise ConfigError(f"The input is over {MAX_KEY_BYTES} bytes, too long for a key. Pipe in the key alone.")
    return _clean_key(webencodings.decode(data, "utf-8")[0])


def _take_from_script(method: Method, arguments: argparse.Namespace) -> SignIn:
    project, location = cloud_names(arguments.project, arguments.location)
    if method is Method.GOOGLE_ACCOUNT or (method is Method.VERTEX and project):
        return SignIn(method=method, project=project, location=location)
    if key := _piped_key():
        return SignIn(method=method, api_key=key)
    if method is Method.VERTEX:
        raise ConfigError("Vertex AI needs --project, or a Vertex key piped in.")
    raise ConfigError(f"No key was piped in. Run `{NAME} auth` on a terminal, or `{NAME} auth < FILE`.")


def _ask(method: Method, arguments: argparse.Namespace) -> SignIn:
    if method is Method.API_KEY:
        return SignIn(method=method, api_key=_ask_key("API key"))
    blank = "use a Vertex key instead" if method is Method.VERTEX else "use gcloud's own"
    project = arguments.project or input(f"Google Cloud project id (Enter to {blank}): ").strip()
    if method is Method.VERTEX and not project:
        return SignIn(method=method, api_key=_ask_key("Vertex key"))
    project, location = cloud_names(project, arguments.location or input("Location [global]: "))
    if method is Method.GOOGLE_ACCOUNT:
        _offer_google_login()
    return SignIn(method=method, project=project, location=location)


def _choose_method(arguments: argparse.Namespace, can_ask: bool) -> str:
    """Under `enforcedType` any other sign-in would be of no use, and might replace the one that works."""
    enforced = Configuration(Path.cwd()).settings.security.auth.enforced_type
    named: str | None = arguments.method or ("vertex" if arguments.project and not can_ask else None)
    if not enforced:
        return named or (_ask_method() if can_ask else "key")
    stored_as = Method.API_KEY if enforced == Method.GATEWAY else enforced
    allowed = next((name for name, method in _METHODS.items() if method == stored_as), None)
    rule = f"`security.auth.enforcedType` allows only {enforced}"
    if allowed is None:
        raise ConfigError(f"{rule}, which is not a sign-in that can be stored. `{NAME} doctor` says what is missing.")
    if (named or not can_ask) and (named or "key") != allowed:
        raise ConfigError(f"{rule}, so nothing was changed. Run `{NAME} auth --method {allowed}`.")
    if can_ask and not named:
        print("Your settings allow one way to sign in:\n\n  {}\n  {}\n".format(*_MENU[allowed]))
    return allowed


def _ask_method() -> str:
    names = list(_MENU)
    choices = {spelling: name for number, name in enumerate(names, 1) for spelling in (name, str(number))}
    entries = (f"  {number}  {title}\n     {hint}\n" for number, (title, hint) in enumerate(_MENU.values(), 1))
    print(f"How should {NAME} reach a model?\n\n{''.join(entries)}")
    while (answer := input(f"Choose 1 to {len(names)} [1]: ").strip().lower() or "1") not in choices:
        print("That is not one of the choices.")
    return choices[answer]


def _ask_key(title: str) -> str:
    while True:
        try:
            if key := _clean_key(getpass.getpass(f"{title} (hidden as you paste it): ")):
                return key
        except ConfigError as error:
            print(error)


def _clean_key(text: str) -> str:
    key = text.strip().strip("\"'")
    if len(key.split()) > 1 or "API_KEY=" in key.upper():
        raise ConfigError("That is more than a key. Give the key alone, with no name or other text.")
    check_key(key)
    return key


def _offer_google_login() -> None:
    command = f"`gcloud {' '.join(_LOGIN)}`"
    gcloud = find_program("gcloud")
    if gcloud is None:
        print(f"If you have not yet done so, install gcloud (https://cloud.google.com/sdk) and run {command}.")
    elif input(f"Run {command} now? [Y/n] ").strip().lower() in ("", "y", "yes"):
        login = subprocess.run([gcloud, *_LOGIN])
        if login.returncode:
            raise ConfigError(f"{command} failed, so nothing was changed. Mend what it reported, and run this again.")
