"""The checks of `acp-server doctor` on the way to a model: the network, and one request to each provider."""

import contextlib
from collections.abc import AsyncIterator, Callable, Iterable, Iterator, Mapping
from functools import partial
from pathlib import Path

import anyio

from acp_server.agent.models import built_in_access, presets_in
from acp_server.base.certificates import certificates_for
from acp_server.base.network import BadProxyError, Network
from acp_server.cli.editor_entries import (
    EDITORS,
    read_entries,
)
from acp_server.cli.findings import Finding, Status
from acp_server.config.configuration import Configuration
from acp_server.config.files import ConfigError
from acp_server.models.access import SIGN_IN_HELP
from acp_server.models.available import OwnModel, OwnModels
from acp_server.models.built_in import Origin
from acp_server.models.catalog import model_choice, resolve_model
from acp_server.models.dispatcher import OwnEndpoints
from acp_server.models.errors import ModelError
from acp_server.models.gemini import Gemini
from acp_server.models.providers import allowed_access
from acp_server.models.wire import Json, Request

MODEL_TIMEOUT_SECONDS = 30


def check_network() -> Iterator[Finding]:
    told: set[Finding] = set()
    env = Configuration(Path.cwd()).env
    for origin, added in _entries_variables():
        for finding in _network_findings(Network.of({**env, **added})):
            if finding not in told:
                told.add(finding)
                yield Finding(finding.status, finding.subject, finding.fact + origin)


def _network_findings(network: Network) -> Iterator[Finding]:
    for proxy in network.proxies():
        if isinstance(proxy, BadProxyError):
            yield Finding(Status.BROKEN, "Network", str(proxy))
        else:
            yield Finding(Status.OK, "Network", f"Using {proxy}")
    problems = certificates_for(network).problems
    for problem in problems:
        yield Finding(Status.NOTE, "Network", problem)
    if not problems and (named := dict(network.certificate_places())):
        yield Finding(Status.OK, "Network", f"Trusting the system's certificates, and those of {', '.join(named)}")


def check_model() -> Iterator[Finding]:
    """An editor adds its entry's variables to the environment, so each entry may reach the model in its own way."""
    configuration = Configuration(Path.cwd())
    settings = configuration.settings
    presets = presets_in(configuration.snapshot.values)
    for problem in presets.problems() if presets else ():
        yield Finding(Status.NOTE, "Model", problem)
    tried: list[object] = []
    noted: list[object] = []
    for origin, added in _entries_variables():
        env, without_app = {**configuration.env, **added}, {**configuration.command_env, **added}
        try:
            access = allowed_access(env, settings.security.auth, without_app=without_app)
            choice = model_choice(env.get("GEMINI_MODEL") or settings.model.name)
            model = resolve_model(presets.resolve(choice).model if presets else choice)
        except ConfigError as error:
            if str(error) not in tried:
                tried.append(str(error))
                yield Finding(Status.BROKEN, "Model", f"{error}{origin}")
            continue
        models = built_in_access(configuration, added).models()
        in_use = _own_models_in_use(models, model, has_gemini=access is not None)
        yield from _try_own_models(in_use, env | without_app, origin, tried)
        for idle in (each for each in models.keyed() if each not in (*noted, *(own.access for own in in_use))):
            noted.append(idle)
            fact = f"{idle.describe()}{origin}, is not tried, since none of its models is chosen."
            yield Finding(Status.NOTE, "Model", fact, f"To use it, choose {idle.provider.name}/MODEL.")
        if access and model not in models and (access, model) not in tried:
            tried.append((access, model))
            yield anyio.run(_try_model, Gemini(access).stream, model, access.describe() + origin)
    if not tried:
        yield Finding(Status.BROKEN, "Model", "No way to reach a model was found.", SIGN_IN_HELP)
    classifier = settings.acp_server.routing.classifier
    if classifier and classifier not in built_in_access(configuration).models():
        fact = f"`acpServer.routing.classifier` is {classifier}, which no provider lists, so it is not asked."
        yield Finding(Status.NOTE, "Model", fact, "Write it as PROVIDER/MODEL.")


def _entries_variables() -> Iterator[tuple[str, Mapping[str, str]]]:
    yield "", {}
    for editor in EDITORS.values():
        with contextlib.suppress(ConfigError):  # check_editors reports it
            for entry in read_entries(editor.settings_path()):
                if entry.env:
                    yield f' ("{entry.name}" in {editor.title})', entry.env


def _try_own_models(
    models: Iterable[OwnModel], env: Mapping[str, str], origin: str, tried: list[object]
) -> Iterator[Finding]:
    for own in models:
        if (way := (own.id, own.access, env.get(own.provider.api_key_env))) not in tried:
            tried.append(way)
            where = own.access.describe() if own.access else own.address
            yield anyio.run(_try_model, partial(OwnEndpoints(env).stream, model=own), own.id, where + origin)


def _own_models_in_use(models: OwnModels, chosen: str, *, has_gemini: bool) -> list[OwnModel]:
    """One of each provider, since a local server has to load every model that is asked.

    A key that is merely present is not spent.
    """
    signed_in = [own for own in models.values() if not own.access or own.access.origin is Origin.SIGN_IN]
    first = [models[chosen]] if chosen in models else [] if has_gemini else models.candidates()
    by_provider: dict[str, OwnModel] = {}
    for own in (*first, *signed_in):
        by_provider.setdefault(own.provider_name, own)
    return list(by_provider.values())


async def _try_model(stream: Callable[[Request], AsyncIterator[Json]], model: str, method: str) -> Finding:
    request = Request(model=model, contents=[{"role": "user", "parts": [{"text": "Reply with the word ok."}]}])
    try:
        with anyio.fail_after(MODEL_TIMEOUT_SECONDS):
            async for _ in stream(request):
                pass
    except TimeoutError:
        remedy = f"No answer in {MODEL_TIMEOUT_SECONDS} s. Check the network, and any proxy or gateway."
    except ModelError as error:
        remedy = str(error)
    else:
        return Finding(Status.OK, "Model", f"{model} answered, using {method}")
    return Finding(Status.BROKEN, "Model", f"{model} did not answer, using {method}.", remedy)
