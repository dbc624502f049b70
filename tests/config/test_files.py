import pytest

from acp_server.config.files import ConfigError, read_json_object, read_text

SETTINGS = '// mine\n{\n  /* two\n  lines */ "url": "https://café/*x*/",\n  "list": [1, 2,],\n}\n'


@pytest.mark.parametrize(("encoding", "newline"), [("utf-8", "\n"), ("utf-8-sig", "\r\n"), ("utf-16", "\r")])
def test_settings_read_the_same_however_they_were_saved(tmp_path, encoding, newline):
    file = tmp_path / "settings.json"
    file.write_text(SETTINGS, encoding=encoding, newline=newline)

    assert read_json_object(file) == {"url": "https://café/*x*/", "list": [1, 2]}


def test_a_missing_file_differs_from_one_with_only_comments(tmp_path):
    file = tmp_path / "settings.json"
    assert read_json_object(file) is None

    file.write_text("// nothing yet")
    assert read_json_object(file) == {}


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('/* one\ntwo\nthree */\n{\n  "a": 1\n  "b": 2\n}', "line 6"),
        ('// one\n// two\n{"a": [1,\n\n],\n"b" 2}', "line 6"),
        ('{\n/* never closed\n"a": 1}', "line 2"),
        ("/* " * 200_000, "line 1"),
        ('"' + '\\"' * 200_000, "line 1"),
        ("[" * 100_000, "nested too deeply"),
        ('{"a": ' + "9" * 5000 + "}", "too long"),
        ("[]", "JSON object"),
    ],
    ids=range(8),
)
def test_a_fault_names_the_file_and_the_cause(tmp_path, text, cause):
    file = tmp_path / "settings.json"
    file.write_text(text)

    with pytest.raises(ConfigError, match=rf"settings\.json.*{cause}"):
        read_json_object(file)


def test_a_folder_or_an_oversized_file_is_refused(tmp_path):
    (tmp_path / "big").write_bytes(b" " * 1_000_001)

    with pytest.raises(ConfigError, match="not a regular file"):
        read_text(tmp_path)
    with pytest.raises(ConfigError, match="limit of 1 MB"):
        read_text(tmp_path / "big", limit=1_000_000)
