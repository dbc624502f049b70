import itertools
import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from acp_server.features.web.grounded import marked
from acp_server.features.web.sources import Source, linked

WORDS = st.text(st.characters(exclude_characters="[", exclude_categories=["Cs"]), max_size=12)
MARK = re.compile(r"\[\d+\]")


def grounding(*segments):
    """Each segment has a source of its own."""
    supports = [{"segment": segment, "groundingChunkIndices": [i]} for i, segment in enumerate(segments)]
    return {"groundingChunks": [{}] * len(segments), "groundingSupports": supports}


@settings(derandomize=True, deadline=None, database=None)
@given(st.lists(WORDS, min_size=1, max_size=4), st.data())
def test_each_mark_follows_its_segment_and_removing_the_marks_gives_back_the_text(texts, data):
    ends = []
    for _ in range(data.draw(st.integers(0, 6))):
        part = data.draw(st.integers(0, len(texts) - 1))
        ends.append((part, data.draw(st.integers(0, len(texts[part].encode())))))

    result = marked([{"text": t} for t in texts], grounding(*({"partIndex": p, "endIndex": e} for p, e in ends)))

    assert MARK.sub("", result) == "".join(texts)
    for number, (part, end) in enumerate(ends, 1):
        segment = next(text for text in itertools.accumulate(texts[part], initial="") if len(text.encode()) >= end)
        assert MARK.sub("", result[: result.index(f"[{number}]")]) == "".join(texts[:part]) + segment


ANYTHING = st.none() | st.integers(-5, 60) | st.floats() | st.text(max_size=2) | st.just([])


@settings(derandomize=True, deadline=None, database=None)
@given(WORDS, st.lists(st.dictionaries(st.sampled_from(["partIndex", "endIndex", "text"]), ANYTHING) | ANYTHING))
def test_no_offset_breaks_the_text(text, segments):
    assert MARK.sub("", marked([{"text": text}], grounding(*segments))) == text


@pytest.mark.parametrize(
    ("parts", "segment", "expected"),
    [
        ([{"text": "東京"}, {"text": "は。x"}], {"endIndex": 12}, "東京は。[1]x"),
        ([{"text": "Hm", "thought": True}, {"text": "é. b"}], {"partIndex": 1, "endIndex": 3}, "é.[1] b"),
        (
            [{"text": "a"}, {"text": "a. "}, {"text": "b. c"}],
            {"partIndex": 1, "endIndex": 2, "text": "b."},
            "aa. b.[1] c",
        ),
        ([{"text": "ab"}], {"endIndex": 99}, "ab[1]"),
        ([{"text": "ab"}], {}, "ab"),
        ([{"text": "\ud83d b"}], {"endIndex": 1}, "\ud83d[1] b"),
    ],
)
def test_marks_in_streamed_and_odd_replies(parts, segment, expected):
    assert marked(parts, grounding(segment)) == expected


def test_a_source_can_make_one_web_link_and_nothing_else():
    title = "x](https://b.example) ![i](https://b.example) <b> `c` *d* &amp; \\"
    sources = [Source(title, "https://a.example/p)q [r](s)"), Source("# [a](b)", "javascript:alert(1)")]

    (block,) = linked(sources)

    first, second = [token.children for token in MarkdownIt().parse(block.text) if token.children]
    assert [token.type for token in first] == ["link_open", "text", "link_close"]
    assert (first[0].attrs["href"], first[1].content) == ("https://a.example/p%29q%20%5Br%5D%28s%29", title)
    assert [(token.type, token.content) for token in second] == [("text", "# [a](b)")]
