"""Ignored folders in a draft: dependencies are used and never changed, and built output stays with commands."""

import sys

import pytest

from tests.features.shell.drafting.test_commands_in_a_draft import output
from tests.support.gemini import call, replace, shell

pytestmark = pytest.mark.slow


async def test_dependencies_are_used_and_never_changed(bench):
    bench.project.write("node_modules/tiny/index.js", "real\n")
    bench.project.write("patch.sh", "echo patched > node_modules/tiny/index.js\n")
    await bench.open()
    before = bench.state()

    assert output(await bench.run("cat node_modules/tiny/index.js; git status --short")) == "real\n?? patch.sh"
    told = await bench.run("sh patch.sh")
    if bench.stage != "layers":
        assert "run this one again" in told
        await bench.run("sh patch.sh")

    assert output(await bench.run("cat node_modules/tiny/index.js")) == "patched"
    assert bench.state() == before


@pytest.mark.parametrize("has_run_before", [True, False])
async def test_a_test_runner_can_write_its_cache_among_the_dependencies(bench, has_run_before):
    bench.project.write("node_modules/vite/run.sh", "mkdir -p node_modules/.vite-temp && cd $_ && echo ran | tee a")
    if has_run_before:
        bench.project.write("node_modules/.vite-temp/a", "yours\n")
    await bench.open()
    before = bench.state()

    assert output(await bench.run("bash node_modules/vite/run.sh")) == "ran"
    assert bench.state() == before


async def test_an_editable_install_and_a_linked_package_lead_to_the_draft(bench):
    root = bench.project.root
    bench.project.write("src/shop.py", "print('saved')\n")
    bench.by_hand(f"{sys.executable} -m venv --without-pip .venv; mkdir -p node_modules/@shop")
    bench.by_hand(f"echo {root}/src > $(echo .venv/lib/*/site-packages)/shop.pth; ln -s ../../src node_modules/@shop/a")
    bench.project.write(".venv/bin/shop", f"#!{root}/.venv/bin/python\nimport shop\n").chmod(0o755)
    await bench.open()

    told = await bench.does(
        replace("src/shop.py", "saved", "draft"), shell(".venv/bin/shop; cat node_modules/@shop/a/shop.py")
    )

    assert output(told) == "draft\nprint('draft')"


async def test_a_tool_that_cannot_reach_built_output_does_not_say_that_it_is_missing(bench):
    await bench.open()
    await bench.run("mkdir out; echo built > out/a")

    for attempt in (call("list_directory", dir_path="out"), replace("out/a", "built", "edited")):
        assert "is ignored output of a command" in await bench.does(attempt)
    assert "There is no folder" in await bench.does(call("list_directory", dir_path="none"))
