"""A git repository as a user on Windows has it: CRLF, spaces, capitals and an ignored folder."""

import subprocess

FILES = {
    ".gitignore": "build/\r\n",
    "README.md": "# Café\r\n",
    "Src/App.py": "a = 1\r\nb = 2\r\nc = 3\r\n",
    "Src/my notes/to do.txt": "buy milk\r\n",
    "build/out.py": "a = 1\r\n",
}


def write_files(folder):
    for name, text in FILES.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(text.encode())


def make_repository(folder, env):
    write_files(folder)
    git = ["git", "-c", "user.name=Test", "-c", "user.email=test@example.com", "-c", "core.autocrlf=true"]
    for words in (["init", "--quiet"], ["add", "."], ["commit", "--quiet", "-m", "Begin"]):
        subprocess.run([*git, *words], cwd=folder, env=env, check=True, capture_output=True)
