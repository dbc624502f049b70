"""A session's controls as the editor's pickers. Pure."""

from collections.abc import Iterable

from acp_server.agent.agent import THINKING_LEVELS, Controls
from acp_server.config.files import ConfigError
from acp_server.policy.modes import LABELS, Mode
from acp_server.rpc.errors import Code, RpcError
from acp_server.rpc.framing import Json

Choice = tuple[str, str, str]  # an id, a name and a description


def state(controls: Controls) -> Json:
    """`modes` and `models` are for clients that predate config options."""
    modes = [{"id": key, "name": name, "description": what} for key, name, what in _modes(controls)]
    models = [{"modelId": key, "name": name, "description": what} for key, name, what in _models(controls)]
    return {
        "modes": {"currentModeId": controls.mode, "availableModes": modes},
        "models": {"currentModelId": controls.model, "availableModels": models},
        "configOptions": config_options(controls),
    }


def config_options(controls: Controls) -> list[Json]:
    levels = [(level, f"Thinking: {level}", what) for level, what in THINKING_LEVELS.items()]
    return [
        _select("mode", "Mode", "mode", controls.mode, _modes(controls)),
        _select("model", "Model", "model", controls.model, _models(controls)),
        _select("thinking", "Thinking", "thought_level", controls.thinking, levels),
    ]


def choose(controls: Controls, option: str, value: str, *, may_be_a_default: bool) -> None:
    try:
        match option:
            case "mode":
                controls.choose_mode(_mode(value))
            case "model":
                controls.choose_model(value, is_certain=not may_be_a_default)
            case "thinking" if value in THINKING_LEVELS:
                controls.thinking = value
            case "thinking":
                raise ConfigError(f"There is no thinking level {value[:100]!r}. Use {', '.join(THINKING_LEVELS)}.")
            case _:
                raise ConfigError(f"There is no option {option[:100]!r}. Use mode, model or thinking.")
    except ConfigError as error:
        raise RpcError(Code.INVALID_PARAMS, str(error)) from None


def _mode(name: str) -> Mode:
    try:
        return Mode(name)
    except ValueError:
        raise ConfigError(f"There is no mode {name[:100]!r}. Use {', '.join(Mode)}.") from None


def _modes(controls: Controls) -> list[Choice]:
    return [(mode, name, what) for mode, (name, what) in LABELS.items() if mode not in controls.barred]


def _models(controls: Controls) -> list[Choice]:
    choices = controls.available_models.choices()
    if any(key == controls.model for key, _, _ in choices):
        return choices
    return [*choices, (controls.model, controls.model, "Chosen by its id")]


def _select(option: str, name: str, category: str, current: str, choices: Iterable[Choice]) -> Json:
    options = [{"value": key, "name": label, "description": what} for key, label, what in choices]
    return {
        "id": option,
        "name": name,
        "category": category,
        "type": "select",
        "currentValue": current,
        "options": options,
    }
