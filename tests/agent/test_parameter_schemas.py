import importlib
import pkgutil

import pytest
from pydantic import Field

import acp_server.bot.brain
import acp_server.features
from acp_server.agent.parameter_schemas import compact_schema, schema_for
from acp_server.agent.tool import Params


def kinds_of(params):
    return [each for child in params.__subclasses__() for each in (child, *kinds_of(child))]


@pytest.mark.slow
def test_every_built_in_tool_is_declared_as_pydantic_would():
    for package in (acp_server.features, acp_server.bot.brain):
        for module in pkgutil.walk_packages(package.__path__, f"{package.__name__}."):
            importlib.import_module(module.name)
    built_in = [params for params in kinds_of(Params) if params.__module__.startswith("acp_server.")]

    assert len(built_in) > 30
    for params in built_in:
        assert schema_for(params) == compact_schema(params.model_json_schema()), params


def test_types_and_constraints_that_are_not_plain_are_declared_too():
    class Either(Params):
        size: int | str

    class Shaped(Params):
        name: str = Field(pattern="^a")

    assert schema_for(Either)["properties"]["size"] == {"anyOf": [{"type": "integer"}, {"type": "string"}]}
    assert schema_for(Shaped)["properties"]["name"] == {"type": "string", "pattern": "^a"}
