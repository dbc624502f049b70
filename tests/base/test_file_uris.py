import pytest

from acp_server.base.file_uris import path_in


@pytest.mark.parametrize(
    ("uri", "path"),
    [
        ("file:///c%3A/my%20app/caf%C3%A9.py", r"C:\my app\café.py"),  # VS Code
        (r"file://C:\my app\a.py", r"C:\my app\a.py"),  # avante
        ("file:///C:/app/a.py#L2:4", r"C:\app\a.py"),  # Zed
        (r"file:///C:\app\a.py", r"C:\app\a.py"),
        ("file:/C:/app/a.py", r"C:\app\a.py"),
        ("file://localhost/d:/app/../a.py", r"D:\a.py"),
        ("file:///c:", "C:\\"),
        ("file://server/share/a.py", r"\\server\share\a.py"),
        ("file:////server/share/a.py", r"\\server\share\a.py"),
        ("file://wsl%24/Ubuntu/a.py", r"\\wsl$\Ubuntu\a.py"),
        ("file:///home/a.py", None),
        ("file://", None),
        ("file:///c:/a%00", None),
        ("untitled:c:/a", None),
    ],
)
def test_on_windows(uri, path):
    assert path_in(uri, windows=True) == path


@pytest.mark.parametrize(
    ("uri", "path"),
    [
        ("file:///my%20app/a%23.py#L2", "/my app/a#.py"),
        ("file://localhost/c:/a\\b", "/c:/a\\b"),
        ("file://server/a.py", None),
        ("file://[", None),
        ("file://", None),
    ],
)
def test_elsewhere(uri, path):
    assert path_in(uri, windows=False) == path
