from sandbox.mounts import existing


def test_a_rule_holds_for_a_path_that_is_spelt_through_a_missing_folder(tmp_path):
    (tmp_path / "secret").touch()

    assert existing([tmp_path / "gone/../secret", tmp_path / "gone"]) == [tmp_path.resolve() / "secret"]


def test_a_path_counts_by_its_real_name_wherever_the_link_is(tmp_path):
    real = tmp_path.resolve() / "real"
    for name in "abcd":
        (real / name).mkdir(parents=True)
    for link, target in {"folder": real, "last": real / "c", "broken": real / "none"}.items():
        (real.parent / link).symlink_to(target)
    names = ["real/a", "folder/b", "last", "real/a/../d", "broken", "real/none", "folder/a"]

    assert existing(real.parent / name for name in names) == [real / name for name in "abcd"]
