import json
import random
import re

import jsonc
import pytest

from acp_server.config.jsonc_edit import as_plain_json, remove_value, set_value


@pytest.mark.parametrize(
    ("before", "keys", "value", "after"),
    [
        ("", "a", 1, '{\n  "a": 1\n}\n'),
        ("// only this", "a", 1, '// only this\n{\n  "a": 1\n}\n'),
        ("{}", "a.b", [1], '{\n  "a": {\n    "b": [1]\n  }\n}'),
        ('{"a": 1}', "b", {"c": 2}, '{"a": 1, "b": {"c": 2}}'),
        ('{\n\t"a": 1 // one \n}', "b.c", 2, '{\n\t"a": 1, // one \n\t"b": {\n\t\t"c": 2\n\t}\n}'),
        ('{\r\n    "a": 1,\r\n}\r\n', "b", 2, '{\r\n    "a": 1,\r\n    "b": 2,\r\n}\r\n'),
        ('{\n  // "a": 1\n}', "a", 2, '{\n  // "a": 1\n  "a": 2\n}'),
        ('{"a": /* why */ 1 /* so */}', "a", "é", '{"a": /* why */ "é" /* so */}'),
        ('{"a": 1, "a": 2}', "a", 3, '{"a": 1, "a": 3}'),
        ('{"a": 1}', "a", True, '{"a": true}'),
        ('{\n  "a": null\n}', "a.b", 1, '{\n  "a": {\n    "b": 1\n  }\n}'),
        ('{"a": [\n  1 // one\n]}', "a", [1, 2], '{"a": [\n  1, // one\n  2\n]}'),
        ('{"a": []}', "a", [1, 2], '{"a": [1, 2]}'),
        ('{"url": "http://x/*,}"}', "b", 1, '{"url": "http://x/*,}", "b": 1}'),
    ],
)
def test_a_value_is_set_in_the_documents_own_style(before, keys, value, after):
    assert set_value(before, keys.split("."), value) == after


@pytest.mark.parametrize(
    ("before", "keys", "after"),
    [
        ('{\n  "a": 1,\n  "b": 2\n}', "a", '{\n  "b": 2\n}'),
        ('{\n  "a": 1, // one\n  "b": 2\n}', "b", '{\n  "a": 1 // one\n}'),
        ('{\r\n  "a": 1,\r\n  "b": 2,\r\n}', "b", '{\r\n  "a": 1,\r\n}'),
        ('{"a": {"b": 1, "c": 2}}', "a.b", '{"a": {"c": 2}}'),
        ('{"a": 1, "a": 2}', "a", "{}"),
        ('{"a": 1}', "a.b", '{"a": 1}'),
        ("// empty\n", "a", "// empty\n"),
    ],
)
def test_a_value_is_removed_with_its_comma_and_its_line(before, keys, after):
    assert remove_value(before, keys.split(".")) == after


def test_a_value_in_the_way_is_not_overwritten():
    with pytest.raises(ValueError, match="a is not an object"):
        set_value('{"a": [1]}', ["a", "b"], 2)


@pytest.mark.parametrize("text", ['{"a": 1 "b": 2}', "{,}", '{"a": [1,,]}', '{"a": 1} /* open', '{"a": "open}'])
def test_broken_text_is_refused(text):
    with pytest.raises(json.JSONDecodeError):
        set_value(text, ["c"], 3)


def test_an_error_after_comments_keeps_its_line():
    with pytest.raises(json.JSONDecodeError) as caught:
        json.loads(as_plain_json('// one\n/* two\nthree */ {"a": [1,\n],\n"b" 2}'))
    assert caught.value.lineno == 5


KEYS = ["a", "b", "", "é", 'q"', "//", "/*", ",}"]
SCALARS = [0, 1, -2.5, True, None, "", "\\", "http://x", "*/", ",]", "\u2028"]


def random_value(rng, depth):
    match rng.randrange(4) if depth else 0:
        case 0:
            return rng.choice(SCALARS)
        case 1:
            return [random_value(rng, depth - 1) for _ in range(rng.randrange(3))]
    return random_object(rng, depth)


def random_object(rng, depth):
    return {key: random_value(rng, depth - 1) for key in rng.sample(KEYS, rng.randrange(4))}


def untidy(value, rng, newline):
    """JSON with space, numbered comments and trailing commas wherever they are allowed."""

    def gap():
        note = f'#{rng.getrandbits(40)} "{{,'
        return rng.choice(["", "", " ", newline, newline + "\t", f"/* {note} */", f"// {note}{newline}"])

    if isinstance(value, dict):
        items = [f"{gap()}{json.dumps(key)}{gap()}:{untidy(item, rng, newline)}" for key, item in value.items()]
    elif isinstance(value, list):
        items = [untidy(item, rng, newline) for item in value]
    else:
        return gap() + json.dumps(value) + gap()
    opening, closing = "{}" if isinstance(value, dict) else "[]"
    trailing = rng.choice(["", ","]) if items else ""
    return gap() + opening + ",".join(items) + trailing + gap() + closing + gap()


def random_place(rng, data):
    """A path whose last key may be new, and the object that holds that key."""
    keys = []
    while isinstance(data.get(key := rng.choice([*data, rng.choice(KEYS)])), dict) and rng.random() < 0.7:
        keys.append(key)
        data = data[key]
    return [*keys, key], data


def notes(text):
    return re.findall(r"#\d+", text)


def is_subsequence(short, long):
    rest = iter(long)
    return all(item in rest for item in short)


def test_random_edits_change_the_value_and_nothing_else():
    for seed in range(2000):
        rng = random.Random(seed)
        data, newline = random_object(rng, 3), rng.choice(["\n", "\r\n"])
        text = newline + untidy(data, rng, newline)
        keys, parent = random_place(rng, data)
        is_new, value = keys[-1] not in parent, random_value(rng, 2)
        holds_comments = isinstance(parent.get(keys[-1]), dict | list)

        edited = set_value(text, keys, value)
        parent[keys[-1]] = value
        assert json.dumps(jsonc.loads(edited), sort_keys=True) == json.dumps(data, sort_keys=True), seed
        assert set_value(edited, keys, value) == edited, seed
        assert set(re.findall(r"\r?\n", edited)) == {newline}, seed
        assert holds_comments or notes(edited) == notes(text), seed
        assert not is_new or is_subsequence("".join(text.split()), edited), seed

        removed = remove_value(edited, keys)
        del parent[keys[-1]]
        assert jsonc.loads(removed) == data, seed
        assert not is_new or notes(removed) == notes(text), seed
