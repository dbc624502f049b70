"""The program's own functions, as tools and hooks."""

import functools
import inspect
import re
import typing
from collections.abc import Callable
from dataclasses import KW_ONLY
from typing import Annotated, Any

from pydantic import BaseModel, ConfigDict, Field, PydanticUserError, ValidationError, create_model
from pydantic_core import to_json

from acp_server.agent import tool as internal
from acp_server.agent.parameter_schemas import compact_schema
from acp_server.base.display import Kind
from acp_server.base.threads import in_thread
from acp_server.base.values import value_type
from acp_server.config.validation import explain
from acp_server.models.wire import Json
from acp_server.policy.tool_names import MCP_PREFIX, canonical
from acp_server.workspace.view import View

_NAME = re.compile(r"[A-Za-z_][A-Za-z0-9_]{0,63}")


@value_type
class Tool:
    """A function for the model to call. Its signature gives the parameters, and its docstring the description."""

    function: Callable[..., Any]
    _: KW_ONLY
    name: str | None = None
    description: str | None = None
    needs_approval: bool = False


@value_type
class Hook:
    """A function that gets the JSON that a command hook reads, and returns what one would print, or None."""

    event: str
    function: Callable[[dict[str, Any]], Any]
    _: KW_ONLY
    matcher: str = ""


async def call(function: Callable[..., Any], /, *args: Any, **keywords: Any) -> Any:
    """A plain function gets a thread, so that it may block."""
    bound = functools.partial(function, *args, **keywords)
    if inspect.iscoroutinefunction(function):
        return await bound()
    value = await in_thread(bound)
    return await value if inspect.isawaitable(value) else value


def as_internal(tool: Tool) -> internal.Tool:
    """Raises `ValueError` for a name, and `TypeError` for a signature, that a model cannot be given."""
    name = tool.name or str(getattr(tool.function, "__name__", ""))
    if not _NAME.fullmatch(name) or name.startswith(MCP_PREFIX) or canonical(name) != name:
        raise ValueError(
            f"{name!r} cannot name a tool. Pass Tool(function, name=...) with up to 64 letters, digits and _, "
            f"that is no built-in tool's and does not start with {MCP_PREFIX}."
        )
    try:
        params = _parameters(name, tool.function)
        schema = compact_schema(params.model_json_schema())
    except (PydanticUserError, NameError, RecursionError) as error:
        raise TypeError(f"The parameters of {name} have no finite JSON Schema. Use simpler types.") from error
    for parameter, its_schema in schema["properties"].items():
        if not _is_typed(its_schema):
            raise TypeError(
                f"The parameter `{parameter}` of {name} needs a type, or the model's API may refuse every request. "
                "Annotate it, as with `str` or `list[int]`. No part of it may be `Any`, or a choice among values of "
                "different types: write `Literal['a'] | None` for `Literal['a', None]`."
            )
    description = tool.description or inspect.getdoc(tool.function) or name
    declaration = {"name": name, "description": description, "parametersJsonSchema": schema}

    def invoke(args: Json, view: View) -> internal.Invocation:
        try:
            valid = params.model_validate(args)
        except ValidationError as error:
            raise internal.ToolError(f"Bad arguments for {name}: {explain(error)}.") from None
        fields = params.model_fields
        return _Call(name, tool.function, {str(fields[key].alias): value for key, value in valid})

    return internal.Tool(name, Kind.OTHER, lambda: declaration, invoke)


def _parameters(name: str, function: Callable[..., Any]) -> type[BaseModel]:
    fields: dict[str, Any] = {}
    for number, parameter in enumerate(inspect.signature(function, eval_str=True).parameters.values()):
        if parameter.kind not in (parameter.POSITIONAL_OR_KEYWORD, parameter.KEYWORD_ONLY):
            raise TypeError(f"The parameter `{parameter}` of {name} cannot be passed by name, as a model passes them.")
        hint = typing.Any if parameter.annotation is parameter.empty else parameter.annotation
        default = ... if parameter.default is parameter.empty else parameter.default
        # Under an alias, since pydantic keeps names such as `json` and `copy` for itself.
        fields[f"field{number}"] = (Annotated[hint, Field(alias=parameter.name)], default)
    return create_model(name, __config__=ConfigDict(extra="forbid"), **fields)


def _is_typed(schema: Json) -> bool:
    parts = [*schema.get("anyOf", ()), *schema.get("prefixItems", ()), *schema.get("properties", {}).values()]
    if schema.get("type") == "array" and "prefixItems" not in schema:
        parts.append(schema.get("items", {}))
    return ("type" in schema or "anyOf" in schema) and all(map(_is_typed, parts))


class _Call(internal.Invocation):
    def __init__(self, name: str, function: Callable[..., Any], args: Json) -> None:
        self._name, self._function, self._args = name, function, args

    @property
    def title(self) -> str:
        return self._name

    async def run(self, context: internal.CallContext) -> internal.Result:
        try:
            value = await call(self._function, **self._args)
        except Exception as error:
            raise internal.ToolError(f"{self._name} failed with {type(error).__name__}: {error}") from error
        try:
            return internal.Result(value if isinstance(value, str) else to_json(value, fallback=str).decode())
        except ValueError as error:  # the model must not take it for a call that did nothing, and repeat it
            raise internal.ToolError(f"{self._name} ran, but its result cannot be written as JSON: {error}") from error
