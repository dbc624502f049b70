from pydantic import Field

from acp_server.agent.tool import Params
from acp_server.agent.tool_schema import compact_schema


class Place(Params):
    line: int
    """From 1."""


class Search(Params):
    pattern: str
    """A regex.

    It is matched line by line.
    """
    plain: bool = False


class NearSearch(Search):
    start: Place = Field(alias="from")
    """Where to begin."""


def test_a_fields_docstring_describes_it_even_if_inherited_nested_or_renamed():
    properties = compact_schema(NearSearch.model_json_schema())["properties"]

    assert {name: about.get("description") for name, about in properties.items()} == {
        "pattern": "A regex.\n\nIt is matched line by line.",
        "plain": None,
        "from": "Where to begin.",
    }
    assert properties["from"]["properties"]["line"]["description"] == "From 1."
