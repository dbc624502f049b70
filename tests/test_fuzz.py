"""Our parsers on generated input: each gives a sound result or its own error, and never anything else.

The default run is a fixed slice. ACP_TESTS_FUZZ=N draws N fresh examples for each parser.
"""

import contextlib
import copy
import json
import os
import re
import subprocess
from pathlib import Path

from hypothesis import HealthCheck, example, given, settings
from hypothesis import strategies as st
from pydantic import ValidationError

from acp_server.config.files import ConfigError
from acp_server.config.front_matter import parse_document
from acp_server.conversations.history import History
from acp_server.conversations.importing import NotAConversationError, from_gemini_cli
from acp_server.conversations.records import decode, entry_line, rewritten
from acp_server.features.custom_commands.template import FileBlock, ShellBlock, TemplateError, parse_template
from acp_server.features.instructions.reading import imports_in, outside_code
from acp_server.features.web.grounded import marked
from acp_server.features.web.sources import grounding_sources, linked
from acp_server.policy.shell import analyse
from acp_server.rpc.framing import BadFrame, FrameDecoder, encode
from acp_server.workspace.errors import FileError
from acp_server.workspace.matching import replace
from acp_server.workspace.merge import Conflict, merge

EXAMPLES = int(os.environ.get("ACP_TESTS_FUZZ", "0"))
fuzz = settings(
    max_examples=EXAMPLES or 30,
    derandomize=not EXAMPLES,
    database=None,
    deadline=None,
    suppress_health_check=list(HealthCheck),
)
SAMPLES = Path(__file__).parent / "conversations" / "samples"
AWKWARD = ["\n", "\r", "\t", " ", "\0", "\x0c", "\x85", "\u2028", "\ufeff", "é", "😀", "\udc80"]
ODD_VALUES = [None, True, 0, -1, 1.5, 10**30, float("inf"), "", "x", "\udc80", "\0", [], {}, [None], [[]], [{}], ["x"]]
ODD_VALUES += [{"text": 1}, {"x": None}]


def texts(tokens, awkward=AWKWARD, size=25):
    """Random characters seldom get past a parser's first step, so its own tokens are strung together."""
    return st.lists(st.sampled_from([*tokens.split(), *awkward]), max_size=size).map("".join)


def slots(value):
    for key in value if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ():
        yield value, key
        yield from slots(value[key])


@st.composite
def damaged(draw, original):
    """JSON with up to three of its values removed, or swapped for one of another kind."""
    value = copy.deepcopy(original)
    for _ in range(draw(st.integers(1, 3))):
        if places := list(slots(value)):
            holder, key = places[draw(st.integers(0, len(places) - 1))]
            holder[key] = copy.deepcopy(draw(st.sampled_from([..., *ODD_VALUES])))
            if holder[key] is ...:
                del holder[key]
    return value


def sample(name):
    return [json.loads(line) for line in (SAMPLES / name).read_text().splitlines()]


def assert_it_can_go_on(entries):
    history = History()
    for entry in entries:
        history.add(entry)
    json.dumps(history.contents, ensure_ascii=False).encode()
    assert len(decode(entry_line(place, entry) for place, entry in enumerate(entries))) == len(entries)


@fuzz
@given(texts(r'{ } [ ] : , " \ "id": "id":1 "method":"m" "result": "jsonrpc":"2.0" 1e999 NaN null'), st.integers(1, 9))
def test_the_message_after_any_noise_arrives_however_the_bytes_are_cut(noise, size):
    message = {"jsonrpc": "2.0", "id": 1, "method": "m", "params": [noise]}
    data = noise.encode(errors="surrogateescape") + b"\n" + encode(message, exact=True)
    decoder = FrameDecoder()
    *earlier, last = [frame for at in range(0, len(data), size) for frame in decoder.feed(data[at : at + size])]
    assert last == message
    assert all(isinstance(frame, dict | BadFrame) for frame in earlier)


@fuzz
@given(
    texts(
        r"""a rm -c x= ; & && | ( ) { } $ $( ${ $(( ` ' " $' \ \x \U < > << <<E E <( # [[ ]] * =""",
        [*AWKWARD, "env ", "sudo -u ", "bash -c ", "eval ", "find -exec ", "if ", "case a in ", "env -S", "xargs "],
    )
)
def test_a_command_on_the_first_line_is_reported_or_doubted_whatever_follows(rest):
    for powershell in (False, True):
        analysis = analyse(f"first one\n{rest}", powershell=powershell)
        assert analysis.doubt or ("first", "one") in [command.words for command in analysis.commands]


CODE = texts("a b ab", ["\n", "\n", " ", "  ", "\t", "\n  "], size=12)


@fuzz
@given(CODE, CODE, CODE, CODE, st.sampled_from(["", " ", "\t"]), st.booleans())
def test_replace_changes_no_word_but_those_quoted(before, middle, after, new, indent, everywhere):
    old = "\n".join(indent + line.strip() for line in f"<{middle}>".split("\n"))
    with contextlib.suppress(FileError):
        result = replace(f"{before}<{middle}>{after}", old, new, everywhere)
        assert "".join(result.split()) == "".join((before + new + after).split())


LINES = st.lists(st.sampled_from("abc"), max_size=6)


@fuzz
@given(LINES, st.lists(st.tuples(st.booleans(), st.integers(0, 6), st.integers(0, 2)), max_size=5))
def test_a_merge_has_each_new_line_of_both_sides_once_or_is_a_conflict(base, edits):
    theirs, ours = list(base), list(base)
    for number, (is_ours, place, replaced) in enumerate(edits):
        (ours if is_ours else theirs)[place : place + replaced] = [f"new {number}"]
    result = merge(*map("\n".join, (base, theirs, ours)))
    if isinstance(result, Conflict):
        assert 0 <= result.start <= result.end <= max(len(theirs), 1)
    else:
        assert all(result.split("\n").count(line) == 1 for line in theirs + ours if line.startswith("new"))


@fuzz
@given(texts(r"""!{ @{ { } } {{args}} ' " ` $ $( ) \ # a"""))
def test_a_template_is_refused_or_keeps_all_its_text(prompt):
    with contextlib.suppress(TemplateError):
        written = ""
        for segment in parse_template(prompt):
            match segment:
                case ShellBlock(line):
                    segment.given("it's")
                    written += f"!{{{line}}}"
                case FileBlock(name):
                    written += f"@{{{name}}}"
                case _:
                    written += segment
        assert "".join(written.split()) == "".join(prompt.split())


@fuzz
@given(st.sampled_from(["", "'", '"']), texts(r"""' " \ $ $(a) `a` ; # * ~ ! {{args}} } a""", ["\n", " ", "é"]))
def test_bash_gets_a_commands_arguments_as_they_were_typed(quote, arguments):
    line = ShellBlock(f"printf %s {quote}{{{{args}}}}{quote}").given(arguments)
    assert subprocess.run(["bash", "-c", line], capture_output=True).stdout.decode() == arguments


@fuzz
@given(texts(r"@ @a.md @./b \ ` `` ``` ~~~ <!-- --> > - . )", [*AWKWARD, "    ", "\n\n"]))
@example("@a\r`")
def test_imports_are_found_in_order_and_at_their_signs(text):
    end = 0
    for each in outside_code(text, imports_in(text)):
        assert end <= each.start < each.end <= len(text)
        assert text[each.start] == "@"
        end = each.end


@fuzz
@given(
    texts(
        r"""a [ ] { } , ' " | > &a *a << = 0x_ 2001-13-01 1:2 .inf""",
        [*AWKWARD, "\nb: ", ": ", "- ", "? ", "!!int ", "!!bool ", "!!timestamp ", "!!binary ", "!!set ", "!!float "],
        size=8,
    )
)
@example("!!bool a")
@example("!!int ")
@example("!!timestamp a")
def test_front_matter_is_read_or_refused_by_name(header):
    try:
        outcome = parse_document(f"---\nkey: {header}\n---\nBody", Path("skill.md")).body
    except ConfigError as error:
        outcome = str(error)
    assert outcome.startswith(("Body", "skill.md"))


@fuzz
@given(damaged(sample("format-1.jsonl")[1:]))
@example([{"n": 0, "entry": {"type": "prompted", "shown": [], "parts": [{"text": None}, {"inlineData": 1}]}}])
def test_a_damaged_log_can_be_read_and_continued(records):
    assert_it_can_go_on(decode(json.dumps(record).encode() for record in records))


@fuzz
@given(damaged(sample("gemini-cli.jsonl")))
@example([None, *sample("gemini-cli.jsonl")])
def test_a_damaged_gemini_cli_session_is_refused_or_can_be_continued(records):
    try:
        entries = [rewritten(entry, str) for entry in from_gemini_cli("\n".join(map(json.dumps, records))).entries]
    except (NotAConversationError, ValidationError):
        return
    assert_it_can_go_on(entries)


GROUNDING = {
    "groundingChunks": [{"web": {"title": "[a](b)\n<i>", "uri": "https://example.com/a) b"}}],
    "groundingSupports": [
        {"segment": {"partIndex": 1, "endIndex": 3, "text": "é"}, "groundingChunkIndices": [0]},
        {"segment": {"endIndex": 2}, "groundingChunkIndices": [0, 7]},
    ],
}


@fuzz
@given(st.lists(texts("a", size=5), max_size=3), damaged(GROUNDING))
def test_citations_only_add_marks_and_give_each_source_one_line(pieces, grounding):
    assert re.sub(r"\[\d+\]", "", marked([{"text": piece} for piece in pieces], grounding)) == "".join(pieces)
    sources = grounding_sources(grounding)
    assert sum(len(block.text.splitlines()) for block in linked(sources)) == len(sources)
