import os

from sandbox.programs import find_program


def test_a_program_is_never_found_by_the_current_folder(tmp_path, monkeypatch):
    for name in ("project/tool", "project/bin/tool", "installed/tool", "text/tool"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).touch(0o644 if name == "text/tool" else 0o755)
    monkeypatch.chdir(tmp_path / "project")
    folders = ["", ".", "bin", str(tmp_path / "text"), str(tmp_path / "installed")]

    assert find_program("tool", {"PATH": os.pathsep.join(folders)}) == str(tmp_path / "installed/tool")
    assert find_program("tool", {"PATH": os.pathsep.join(folders[:-1])}) is None
    assert find_program("bin/tool") is None
    assert find_program(tmp_path / "project/bin/tool") == str(tmp_path / "project/bin/tool")
