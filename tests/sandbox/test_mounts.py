from sandbox.mounts import existing


def test_a_rule_holds_for_a_path_that_is_spelt_through_a_missing_folder(tmp_path):
    (tmp_path / "secret").touch()

    assert existing([tmp_path / "gone/../secret", tmp_path / "gone"]) == [tmp_path.resolve() / "secret"]
