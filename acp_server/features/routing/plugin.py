"""Picks the model for each request, falls back when it cannot answer, and says so. Also `/model`."""

import time
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, field

from acp_server.agent.agent import Agent
from acp_server.agent.events import ControlsChanged
from acp_server.agent.observations import Routed
from acp_server.agent.plugin import Command, CommandError, Plugin
from acp_server.agent.services import Services
from acp_server.base.markdown import code, table
from acp_server.base.told import Told
from acp_server.conversations.recent_steps import Hide, as_json, gist, words_in
from acp_server.features.routing.classifier import Classifier, first_score
from acp_server.features.routing.consent import DestinationConsent
from acp_server.models.catalog import AUTO, resolve_model
from acp_server.models.errors import ModelError
from acp_server.models.generation import fitted
from acp_server.models.meter import Meter
from acp_server.models.routes import Availability, Route, RouteReason, Unavailability, is_news, route, trouble_in
from acp_server.models.wire import MAIN, SUBAGENT, Json, Part, Request
from acp_server.policy.modes import Mode

_REQUEST_CHARACTERS = 3000
_EARLIER_CHARACTERS = 500
_EARLIER_MESSAGES = 4


@dataclass
class _Routing:
    """Of one turn."""

    unrated: Json | None = None  # what a classifier would be shown, until it has been
    complexity: int | None = None
    route: Route | None = None
    failed: dict[str, Unavailability] = field(default_factory=dict)  # not asked again this turn, however long it lasts


class _Latest:
    route: Route | None = None  # of an agent's last request, in whichever turn


class Router(Plugin):
    def __init__(
        self,
        availability: Availability,
        classifiers: Callable[[], Sequence[Classifier]],
        hide: Hide,
        plans_with_pro: Callable[[], bool] = lambda: True,
        *,
        announces: bool = True,
        clear_step: Callable[[Agent, Request, str], Awaitable[None]] | None = None,
        find_window: Callable[[str], Awaitable[None]] | None = None,
    ) -> None:
        """`clear_step` is `DestinationConsent.clear_step`, and `find_window` is `Models.find_window`."""
        self._clear_step, self._find_window = clear_step, find_window
        self._availability, self._classifiers = availability, classifiers
        self._hide, self._plans_with_pro, self._announces = hide, plans_with_pro, announces
        self._told = Told()

    def commands(self) -> Sequence[Command]:
        return [Command("model", "Show or change the model", self._model_command, "[name]")]

    async def before_turn(self, agent: Agent, prompt: Sequence[Part]) -> Sequence[Part]:
        is_rated = agent.name is None and _is_auto(agent)
        agent.turn.state[_Routing].unrated = self._account(agent, prompt) if is_rated else None
        return prompt

    async def next_request(self, agent: Agent) -> Request:
        """The one place where a step's model is chosen. It is `Agent.route`, called for each attempt."""
        now = await self._cleared_route(agent)  # first, since a classifier is shown the prompt
        turn, began = agent.turn.state[_Routing], time.monotonic()
        if turn.unrated and _is_auto(agent) and not self._is_planning(agent):
            account, turn.unrated = as_json(turn.unrated), None
            turn.complexity = await first_score(self._classifiers(), account)
            now = await self._cleared_route(agent)
        self._availability.forget(now.model)  # if it is the last resort, it gets a fresh start
        if self._announces and is_news(now, agent.state[_Latest].route) and (agent.name is None or now.trouble):
            agent.notice(now.explain())
        if now != turn.route:
            agent.report(Routed(now, time.monotonic() - began))
        agent.state[_Latest].route = turn.route = now
        if self._find_window:
            await self._find_window(now.model)
            self._tell_of_a_small_window(agent, now.model)
        return self._configured(agent, now)

    async def recover(self, agent: Agent, request: Request, error: ModelError) -> bool:
        trouble = trouble_in(error, _meant(agent))
        if trouble is None or agent.controls.available_models.own_for(request.model):  # these have no stand-in
            return False
        self._availability.note(request.model, trouble, error.wait)
        agent.turn.state[_Routing].failed[request.model] = trouble
        return self._route(agent).model not in self._troubles(agent)

    def _configured(self, agent: Agent, now: Route) -> Request:
        controls, own = agent.controls, agent.controls.available_models.own().get(now.model)
        preset = controls.available_models.preset(controls.model, agent.name, now.picked, agent.sampling)
        config, unsent = fitted(preset.config if preset else agent.sampling, controls.thinking, now.model, own)
        if keys := ", ".join(map(code, unsent)):
            self._tell_once(agent, f"{code(now.model)} does not take {keys} from `modelConfigs`, so it gets the rest.")
        if preset and own and own.id in (controls.model, preset.named) and own.id != preset.model:
            moved = f"from your own model {code(own.id)} to {code(preset.model)}"
            self._tell_once(agent, f"`modelConfigs` cannot move requests {moved}. Choose that with `/model`.")
        safety = config.pop("safetySettings", ())
        return Request(now.model, (), config=config, safety=safety, purpose=_purpose(agent))

    def _tell_of_a_small_window(self, agent: Agent, model: str) -> None:
        if (family := agent.family) and family.max_window:
            fact = f"{code(model)} has a window of {agent.controls.available_models.window(model):,} tokens"
            way_out = "For more, start its server with OLLAMA_CONTEXT_LENGTH=32768, or llama.cpp's with `-c 32768`."
            self._tell_once(agent, f"{fact}, so it gets a short prompt and fewer tools. {way_out}")

    def _tell_once(self, agent: Agent, text: str) -> None:
        if self._told.is_new(text):
            agent.notice(text)

    async def _cleared_route(self, agent: Agent) -> Route:
        """The user may be asked, and may change the model meanwhile."""
        cleared = None
        while (now := self._route(agent)) != cleared and self._clear_step:
            await self._clear_step(agent, Request(now.model, (), purpose=_purpose(agent)), now.picked)
            cleared = now
        return now

    def _route(self, agent: Agent) -> Route:
        available_models, choice = agent.controls.available_models, _meant(agent)

        def redirect(picked: str) -> str:
            preset = available_models.preset(agent.controls.model, agent.name, picked)
            return preset.model if preset else picked

        if own := available_models.own_for(choice):
            was_chosen = own.id == choice or own == available_models.chosen_own()
            unchosen = RouteReason.ONLY_KEY if own.access else RouteReason.NO_GEMINI
            return Route(own.id, own.id, RouteReason.CHOSEN if was_chosen else unchosen)
        planning, complexity = self._is_planning(agent), agent.turn.state[_Routing].complexity
        return route(
            choice, planning=planning, complexity=complexity, troubles=self._troubles(agent), redirect=redirect
        )

    def _troubles(self, agent: Agent) -> dict[str, Unavailability]:
        return self._availability.troubles() | agent.turn.state[_Routing].failed

    def _is_planning(self, agent: Agent) -> bool:
        return agent.controls.mode is Mode.PLAN and self._plans_with_pro()

    def _account(self, agent: Agent, prompt: Sequence[Part]) -> Json:
        earlier: list[Json] = []
        for content in reversed(agent.conversation.contents):
            if len(earlier) == _EARLIER_MESSAGES:
                break
            if words := words_in(content["parts"]):
                earlier.insert(0, {content["role"]: gist(words, _EARLIER_CHARACTERS, self._hide)})
        return {"earlier": earlier, "request": gist(words_in(prompt), _REQUEST_CHARACTERS, self._hide)}

    async def _model_command(self, agent: Agent, rest: str) -> str:
        words = rest.split()
        if words[:1] in (["set"], ["manage"]):  # Gemini CLI's subcommands
            del words[0]
        if "--persist" in words:
            raise CommandError("To keep a model for later conversations, set `model.name` in your settings.")
        if not words:
            return self._overview(agent)
        agent.controls.choose_model(" ".join(words))
        self._availability.forget(resolve_model(_meant(agent)))
        agent.user.emit(ControlsChanged())
        try:
            agent.controls.available_models.refuse_misspelt(_meant(agent))
        except ModelError as error:  # the choice stands: the next prompt is not for the model that they left
            raise CommandError(str(error)) from None
        return f"The model for this session is now {_named(agent.controls.model, _meant(agent))}."

    def _overview(self, agent: Agent) -> str:
        facts = [f"The model is {_named(agent.controls.model, _meant(agent))}."]
        if last := agent.state[_Latest].route:
            facts.append(f"The last request went to {code(last.model)}.")
        facts += [f"{code(model)} {trouble.words}." for model, trouble in self._availability.troubles().items()]
        choices = table(
            ["Name", "Use"], [(_named(name, name), use) for name, _, use in agent.controls.available_models.choices()]
        )
        return f"{' '.join(facts)}\n\n{choices}\n\nChange it with `/model NAME`, which also takes any model id."


def _purpose(agent: Agent) -> str:
    """The check on where a request may go tells a subagent's work by this."""
    return SUBAGENT if agent.name else MAIN


def _is_auto(agent: Agent) -> bool:
    """Whether there is a choice between Gemini's models to make."""
    return _meant(agent) == AUTO and not agent.controls.available_models.own_for(AUTO)


def _meant(agent: Agent) -> str:
    return agent.controls.available_models.meant(agent.controls.model, agent.name)


def _named(choice: str, meant: str) -> str:
    model = meant if meant == AUTO else resolve_model(meant)
    return code(choice) if choice == model else f"{code(choice)} ({code(model)})"


def build(services: Services) -> list[Plugin]:
    configuration, hide, models = services.configuration, services.redactor.hide, services.models
    availability = models.availability
    is_played_back = bool(services.options.fake_responses)
    consent = DestinationConsent(models.destinations, models.built_in, hide, lambda: models.choices().model())
    return [
        *([] if is_played_back else [consent]),
        Router(
            availability,
            lambda: [] if is_played_back else _classifiers(services, availability),
            hide,
            lambda: configuration.settings.general.plan.model_routing,
            announces=not is_played_back,  # no model is answering
            clear_step=None if is_played_back else consent.clear_step,
            find_window=None if is_played_back else models.find_window,
        ),
    ]


def _classifiers(services: Services, availability: Availability) -> list[Classifier]:
    settings = services.configuration.settings
    own = settings.acp_server.routing.classifier
    is_own = own in services.agent.controls.available_models.own()
    names = [*([own] if is_own else []), resolve_model("flash-lite")]
    others = [Classifier(services.model, name, availability) for name in names]
    gemma = settings.experimental.gemma_model_router
    users = services.configuration.snapshot.users_own.settings.experimental.gemma_model_router
    if not gemma.enabled or gemma.classifier.host != users.classifier.host:  # no project says where prompts go
        return others
    from acp_server.features.routing.gemma import LocalGemma

    local = Meter(LocalGemma(gemma.classifier.host), services.model.stats)
    return [Classifier(local, gemma.classifier.model, availability), *others]
