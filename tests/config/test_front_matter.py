import pytest

from acp_server.config.front_matter import read_document

BAKE = "---\nname: bake\ndescription: Use when: baking café bread\nmetadata:\n  turns: 3\n---\nKnead.\n"


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_front_matter_reads_the_same_however_saved(tmp_path, encoding):
    (tmp_path / "a.md").write_bytes(BAKE.replace("\n", "\r\n").encode(encoding))
    document = read_document(tmp_path / "a.md")
    assert document.fields == {"name": "bake", "description": "Use when: baking café bread", "metadata": {"turns": 3}}
    assert document.body == "Knead."
