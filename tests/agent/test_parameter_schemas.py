import importlib
import pkgutil

import pytest

import acp_server.features
from acp_server.agent.parameter_schemas import compact_schema, plain_schema
from acp_server.agent.tool import Params


def kinds_of(params):
    return [each for child in params.__subclasses__() for each in (child, *kinds_of(child))]


@pytest.mark.slow
def test_every_built_in_tool_is_declared_as_pydantic_would():
    for module in pkgutil.walk_packages(acp_server.features.__path__, "acp_server.features."):
        importlib.import_module(module.name)
    built_in = [params for params in kinds_of(Params) if params.__module__.startswith("acp_server.features.")]

    assert len(built_in) > 30
    for params in built_in:
        assert plain_schema(params) == compact_schema(params.model_json_schema()), params


def test_a_type_that_is_not_plain_is_named():
    class Odd(Params):
        size: int | str

    with pytest.raises(TypeError, match=r"int \| str"):
        plain_schema(Odd)
