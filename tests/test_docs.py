"""The manual's links lead somewhere, and its examples are ones that the product accepts."""

import ast
import importlib
import json
import re
import shlex
import tomllib
from argparse import ArgumentParser
from functools import cache
from pathlib import Path
from urllib.parse import unquote, urlsplit

import pytest
from markdown_it import MarkdownIt

from acp_server.cli.arguments import SUBCOMMANDS, read_arguments
from acp_server.config.keys import KEYS, has_quiet_keys_under, keys_under, needs_no_mention
from acp_server.config.layers import Scope, check_layer
from acp_server.policy.rule_files import parse_rules
from acp_server.policy.rules import Tier

ROOT = Path(__file__).parent.parent
MANUAL = sorted((ROOT / "docs").glob("*.md"))
PAGES = [*sorted(ROOT.glob("*.md")), ROOT / "protocol-schemas/README.md", *MANUAL]
SECTIONS = {key.partition(".")[0] for key in KEYS}
FILE_OR_CONSTANT = re.compile(r"\.(md|json|py|[A-Z_]+)$")
#: Dotted names in the manual that look like our settings and are not, by the page that names them.
NOT_OUR_SETTINGS = {
    "a2a.md": {"general.proxy"},
    "telemetry.md": {"telemetry.googleapis.com"},
    "vscode.md": {"acpServer.path", "acpServer.arguments"},
}

each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.relative_to(ROOT).as_posix())


@cache
def blocks(page):
    return MarkdownIt().enable("table").parse(page.read_text(encoding="utf-8"))


def inline(page, *kinds):
    return [token for block in blocks(page) for token in block.children or () if token.type in kinds]


def examples(page, language):
    return [block.content for block in blocks(page) if block.type == "fence" and block.info == language]


def anchors(page):
    """As GitHub makes them: a heading that comes again gets a number."""
    found = []
    for opening, heading in zip(blocks(page), blocks(page)[1:], strict=False):
        if opening.type == "heading_open":
            words = "".join(token.content for token in heading.children)
            found.append(re.sub(r"[^\w -]", "", words.lower()).replace(" ", "-"))
    return {f"{name}-{n}" if (n := found[:index].count(name)) else name for index, name in enumerate(found)}


def links(page):
    """The file and the anchor of each relative one."""
    targets = [urlsplit(token.attrGet("href") or token.attrGet("src")) for token in inline(page, "link_open", "image")]
    return [
        ((page.parent / unquote(target.path)).resolve() if target.path else page, unquote(target.fragment))
        for target in targets
        if not target.scheme
    ]


@each_page
def test_links_and_anchors_resolve(page):
    broken = [
        f"{path}#{anchor}"
        for path, anchor in links(page)
        if not path.exists() or (anchor and anchor not in anchors(path))
    ]

    assert broken == []


def test_the_index_lists_every_page():
    index = ROOT / "docs/README.md"
    listed = {index, *(path for path, _ in links(index))}

    assert [page.name for page in MANUAL if page not in listed] == []


@each_page
def test_json_examples_parse_and_settings_are_honoured(page):
    for example in map(json.loads, examples(page, "json")):
        if isinstance(example, dict) and any(isinstance(example.get(name), dict) for name in SECTIONS - {"context"}):
            layer = check_layer(page.name, Scope.SYSTEM, example)

            assert (layer.faults, layer.unread) == ({}, [])
            assert layer.values


@each_page
def test_toml_examples_parse_and_policies_load(page):
    for text in examples(page, "toml"):
        if tomllib.loads(text).keys() & {"rule", "safety_checker"}:
            loaded = parse_rules(text, page.name, Tier.USER)

            assert loaded.faults == []
            assert loaded.rules or loaded.checkers


@each_page
def test_python_examples_parse(page):
    for text in examples(page, "python"):
        assert ast.parse(text).body


def is_setting(name):
    inside_a_value = any(name.startswith(f"{key}.") for key in KEYS)
    in_a_table_of_its_section = any(key.endswith(f".{name}") for key in KEYS)
    is_quiet = has_quiet_keys_under(name) or needs_no_mention(name, 0)
    return name in KEYS or keys_under(name) or inside_a_value or in_a_table_of_its_section or is_quiet


def settings_named(page):
    names = (re.fullmatch(r"((\w+)(?:\.\w+)+)(?:\.\*?|: .*)?", token.content) for token in inline(page, "code_inline"))
    return {name[1] for name in names if name and name[2] in SECTIONS and not FILE_OR_CONSTANT.search(name[1])}


@each_page
def test_settings_named_in_prose_exist(page):
    unknown = {name for name in settings_named(page) if not is_setting(name)}

    if page.name == "from-gemini-cli.md":  # its last section is of those that we do not read
        unread = page.read_text(encoding="utf-8").partition("### Settings that are not read")[2]
        assert [name for name in settings_named(page) - unknown if f"`{name}`" in unread] == []
        assert [name for name in unknown if f"`{name}" not in unread] == []
    else:
        assert unknown == NOT_OUR_SETTINGS.get(page.name, set())


def test_every_setting_is_in_the_manual():
    words = {
        word for page in MANUAL for token in inline(page, "code_inline") for word in re.findall(r"\w+", token.content)
    }

    assert [key for key in KEYS if key.rpartition(".")[2] not in words] == []


def is_in_the_code(name, sources):
    """A path, a module or a defined name; or `owner.member`, where the owner is a class or a module."""
    if "/" in name or name.endswith((".py", ".toml")):
        return (ROOT / name).exists() or any(f"/{name}" in f"/{path.as_posix()}" for path in sources)
    *owners, member = name.split(".")
    defined = re.compile(rf"(?:def|class) {member}\b|^\s*(?:self\.)?{member}(?::| =)", re.MULTILINE)
    for path, text in sources.items():
        places = path.with_suffix("").parts
        is_owner = not owners or owners[-1] in places or re.search(rf"^class {owners[-1]}\b", text, re.MULTILINE)
        if is_owner and (member in places or (member in text and defined.search(text))):
            return True
    return False


def test_the_architecture_names_real_files_classes_and_methods():
    page = ROOT / "docs/architecture.md"
    paths = (path for package in ("acp_server", "sandbox", "ide_companion") for path in (ROOT / package).rglob("*.py"))
    sources = {path.relative_to(ROOT): path.read_text(encoding="utf-8") for path in paths}
    names = {token.content for token in inline(page, "code_inline") if re.fullmatch(r"[\w.][\w./]*", token.content)}
    names.update(re.findall(r"\w+[._]\w+", "".join(examples(page, ""))))
    not_ours = {"chdir", "initialize", "session/new", "BeforeModel"}

    assert sorted(name for name in names - not_ours if not is_in_the_code(name, sources)) == []
    assert not any(is_in_the_code(name, sources) for name in ("agent/lop.py", "Router.run_turn", "Lineup"))


def command_lines(page):
    """The words after `acp-server` in each line of a shell example."""
    for line in "".join(examples(page, "sh")).splitlines():
        if found := re.search(r"(?:^|\| |&& |uv run )acp-server (.*?)(?: [|<>&]|$)", line):
            yield shlex.split(found[1], comments=True)


@each_page
def test_command_lines_parse(page):
    for words in command_lines(page):
        if words and words[0] in SUBCOMMANDS:
            parser = ArgumentParser(prog=f"acp-server {words[0]}")
            importlib.import_module(f"acp_server.cli.{words[0]}").add_arguments(parser)
            parser.parse_args(words[1:])
        else:
            arguments = read_arguments(words)
            assert not arguments.words or len(arguments.words) == 1, f"{words[0]} would be taken for a prompt"
