"""Which models get another prompt, other tools or other descriptions."""

import pytest

from acp_server.agent.families import Family, family_of
from acp_server.features.files.builder import TOOLS

PATCHERS = ["gpt-4.1-mini", "GPT-5.5", "openai/gpt-6.2-sol", "gpt-oss:20b", "o4-mini", "codex-mini-latest"]
OTHERS = ["gpt-4o", "gpt-35-turbo", "claude-opus-4-5", "olmo3", "qwen3:8b"]


@pytest.mark.parametrize("model", PATCHERS + OTHERS)
def test_only_models_trained_on_patches_prefer_them(model):
    assert ("apply_patch" in family_of(model, 200_000).prefers) == (model in PATCHERS)


def test_a_family_can_go_by_the_window():
    small = Family(max_window=8192)
    assert [small.includes("any", window) for window in (4096, 8192, 8193)] == [True, True, False]


def test_a_family_omits_and_describes_tools_for_itself_alone():
    fitted = {tool.name: tool for tool in Family(omits=["*_files"], descriptions={"glob": "Finds."}).fitted(TOOLS)}
    [usual] = [tool.declare() for tool in TOOLS if tool.name == "glob"]
    assert {tool.name for tool in TOOLS} - fitted.keys() == {"read_many_files"}
    assert fitted["glob"].declare() == usual | {"description": "Finds."} != usual
