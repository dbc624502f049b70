"""A secret is planted in each listed kind of file, and each route to a file is tried on it."""

import json
import subprocess
import tomllib
from importlib import resources

import pytest

from acp_server.config.place_names import PlaceNames
from tests.support.gemini import call, read, replace, say, shell, together, write
from tests.support.requirements import requires
from tests.support.rules import USER, rule
from tests.support.subagents import complete, invoke

LIST = tomllib.loads((resources.files("acp_server.config") / "secret_files.toml").read_text())
MARK = "unshaped"  # nothing in it looks secret, so masking known values cannot stand in for a closed route
TEXTS = {
    ".npmrc": f"//h/:_authToken={MARK}\n",
    ".yarnrc.yml": f"npmAuthToken: {MARK}\n",
    ".mcp.json": f'{{"env": {{"OWNER_TOKEN": "{MARK}"}}}}\n',
    "pip.conf": f"index-url = https://{MARK}@h/\n",
    ".git/config": f"[http]\nextraheader = {MARK}\n",
}
PASSWORD = "pw-51c7e0d94b"
DOTENV = f"# Local settings\nNODE_ENV=development\nDB_PASSWORD={PASSWORD}\nOWNER={MARK}\n"


def sent(model):
    return "".join(request.data.decode() for request in model.requests)


def last_result(model):
    return model.turns[-1].results[0]


def stored(project):
    """Conversations, saved output and logs."""
    files = (path for path in project.scratch.rglob("*") if path.suffix in (".jsonl", ".log") and path.is_file())
    return "\n".join(path.read_text(errors="replace") for path in files)


def plant_every_kind(project):
    """The home folder is to be the workspace, so that no file is safe for being outside."""
    names = [f"app/{glob.replace('*', 'x')}" for glob in (*LIST["variables"], *LIST["names"])]
    places = PlaceNames(project.env).expand([*LIST["places"], *LIST["for_package_managers"]])
    home = project.path("~/x").parent
    names += [name for name in places if name.startswith(str(home)) and "acp.json" not in name]
    names += [f".gemini/{name}" for name in LIST["in_gemini"] if name != "settings.json"]
    names += [".ssh/work", ".local/share/acp-server/old.txt", ".local/state/acp-server/log/old.txt"]
    files = {name.replace("*", "x"): f"OWNER={MARK}\n" for name in names}
    for glob in LIST["texts"]:
        files[f"app/{glob.replace('*', 'x').replace('?', '-')}"] = TEXTS.get(glob, f"OWNER={MARK}\nPRIVATE KEY\n")
    files[".aws/credentials"] = files.pop(str(home / ".aws"))
    for name, text in files.items():
        (home / name).parent.mkdir(parents=True, exist_ok=True)
        (home / name).write_text(text)
    return home, [home / name for name in files]


@pytest.mark.slow
async def test_no_route_takes_any_kind_of_secret_file_to_the_model_unasked(project, model, launch):
    home, files = plant_every_kind(project)
    (home / "app/link.txt").symlink_to(files[0])
    (home / "plain.txt").write_text("OWNER=anyone\n")
    (home / "GEMINI.md").write_text("".join(f"@{path}\n" for path in [*files, home / "plain.txt"]))
    files.append(home / "app/link.txt")
    editor = await launch()
    await editor.new_session(home)
    editor.answer = "allow_always"
    model.will(shell("cat plain.txt > copy.txt"), shell("cat /etc/hostname"), say("Approved."))
    await editor.prompt("Warm up.")
    editor.answer = "reject_once"
    files.append(project.write("~/typed/.npmrc", "fund=false\n"))
    editor.open(files[-1], TEXTS[".npmrc"])

    def each(make):
        return together(*(make(str(path)) for path in files))

    model.will(
        each(read),
        each(lambda name: call("read_file", file_path=name, show_secrets=True)),
        call("read_many_files", include=[str(path) for path in files], useDefaultExcludes=False),
        call("read_many_files", include=["**/*"]),
        call("grep_search", pattern="OWNER|auth|h", no_ignore=True, context=2, total_max_matches=2000),
        each(lambda name: call("grep_search", pattern=".", dir_path=name)),
        each(lambda name: replace(name, "OWNER=unshapeX", "OWNER=x")),
        together(*(shell(f"cat {path}") for path in files[:-1])),
        together(*(call("move_file", source=str(path), destination="moved.txt") for path in files[:-1])),
        shell("grep -r OWNER app"),
        invoke("generalist"),
        each(read),
        complete("Read."),
        say("Done."),
    )
    links = [{"type": "resource_link", "uri": path.as_uri(), "name": path.name} for path in files]
    selections = [{"type": "resource", "resource": {"uri": f"{path.as_uri()}#L1:1", "text": MARK}} for path in files]
    await editor.prompt(" ".join(f"@{path}" for path in files[::2]), *links, *selections, timeout=120)

    assert MARK not in sent(model)
    assert "OWNER=anyone" in model.turns[-1].system
    assert "L1: OWNER=anyone" in sent(model)
    assert "L1: OWNER=[redacted]" in sent(model)
    assert all(path.exists() for path in files)


@pytest.mark.slow
async def test_the_model_works_with_a_dotenv_whose_values_it_never_sees(project, model, launch):
    project.write(".env.local", DOTENV)
    project.write(".env.example", "DB_PASSWORD=put-yours-here\n")
    editor = await launch(mode="yolo")
    editor.answer = "reject_once"
    editor.open(".env.local", DOTENV + "TYPED_TOKEN=tk-77d1e3a905\n")

    async def result_of(reply):
        model.will(reply, say("Done."))
        await editor.prompt("Go on.")
        return last_result(model)

    assert "put-yours-here" in await result_of(read(".env.example"))
    shown = await result_of(read(".env.local"))
    assert "# Local settings\nNODE_ENV=[redacted]\nDB_PASSWORD=[redacted]\nOWNER=[redacted]\nTYPED_TOKEN=[red" in shown
    await result_of(replace(".env.local", "OWNER=[redacted]", "OWNER=[redacted]\nPORT=3000"))
    await result_of(replace(".env.local", "PORT=3000", "PORT=4000"))
    await result_of(replace(".env.local", "", "LAST=1"))
    expected = f"{DOTENV}PORT=4000\nTYPED_TOKEN=tk-77d1e3a905\nLAST=1\n"
    assert editor.text(".env.local") == expected
    assert not editor.dialogs

    guesses = [await result_of(replace(".env.local", f"OWNER={guess}", "X=1")) for guess in ("unsh", "zzzz")]
    guesses += [await result_of(write(".env.local", expected.replace(MARK[4:], end))) for end in ("aped", "zzzz")]
    assert guesses[0] == guesses[1]
    assert guesses[2] == guesses[3]
    assert "stands for" in await result_of(replace(".env.local", "OWNER=[redacted]", "USER=[redacted]"))
    assert "stands for" in await result_of(write(".env.example", "DB_PASSWORD=[redacted]\n"))
    assert "rejected" in await result_of(replace(".env.local", "OWNER=[redacted]", "OWNER=me"))
    assert editor.text(".env.local") == expected
    assert "[redacted] development" in await result_of(shell("echo tk-77d1e3a90$((2+3)) development"))

    editor.answer = "allow_once"
    assert PASSWORD in await result_of(call("read_file", file_path=".env.local", show_secrets=True))
    assert len(editor.dialogs) == 2
    await result_of(write(".env.local", "ONLY=1\n"))
    assert editor.text(".env.local") == "ONLY=1\n"


@pytest.mark.slow
async def test_secret_values_are_masked_in_what_commands_print_and_we_store(project, model, launch):
    secrets = [PASSWORD, "netrc-0c55e1aa", "npm-93b07d2c41", "url-6f1e22b8d0", "new-4a7be91c03"]
    project.write("services/api/.env", f"{DOTENV}DATABASE_URL=postgres://app:{secrets[3]}@db/app\n")
    project.write("~/.netrc", f"machine h login u password {secrets[1]}\n")
    project.write("~/.npmrc", f"//h/:_authToken={secrets[2]}\n")
    project.write("show.sh", "for n in $(seq $1); do cat services/api/.env ~/.netrc ~/.npmrc; done\n")
    editor = await launch(mode="yolo")
    model.will(shell("sh show.sh 300"), shell("echo KEY=new-4a7be91c0$((1+2)) | tee .env"), shell("sh show.sh 1"))
    model.will(say("Done."))

    await editor.prompt("Show.")
    await editor.close()

    assert "NODE_ENV=development\nDB_PASSWORD=[redacted]" in last_result(model)
    assert "machine h login u password [redacted]\n//h/:_authToken=[redacted]" in last_result(model)
    assert stored(project).count("app:[redacted]@db") > 300
    assert not [secret for secret in secrets if secret in sent(model) + stored(project)]
    assert not editor.dialogs


@pytest.mark.slow
async def test_a_short_or_plain_password_is_masked_after_its_name_and_nowhere_else(project, model, launch):
    lines = ["DB_PASS=%s", 'export SMTP_PASSWORD="%s"', "DB=mysql://app:%s@db/app", "JWT_SECRET: '%s'"]
    passwords = ["x7!k2", "tulip", "sunflower", "two words"]
    stock = "# The password goes below\nPG_PASSWORD=postgres\n"
    project.write(".env", "".join(f"{line % word}\n" for line, word in zip(lines, passwords, strict=True)) + stock)
    project.write("~/.netrc", "machine h login u password daisy\n")
    project.write("notes.txt", "A tulip, and SMTP_PASSWORD=tulips. The password goes below\n")
    editor = await launch(mode="yolo")
    model.will(
        shell("cat .env"), shell("set -a; . ./.env; env | grep SMTP; sh -c 'cat $HOME/.netrc'"), read("notes.txt")
    )
    model.will(say("Done."))

    await editor.prompt("Show.")

    shown, exported, notes = (turn.results[0] for turn in model.turns[1:])
    assert "".join(f"{line % '[redacted]'}\n" for line in lines) + stock.strip() in shown
    assert "SMTP_PASSWORD=[redacted]\nmachine h login u password [redacted]" in exported
    assert "A tulip, and SMTP_PASSWORD=tulips. The password goes below" in notes
    assert not [word for word in ("x7!k2", "sunflower", "two words", "daisy") if word in stored(project)]


async def test_a_key_under_any_name_a_webhook_and_a_remotes_token_are_masked(project, model, launch):
    requires("git")
    key, hook, token = "MIIEvQ" + "k7Zp" * 15, "Xq81" * 6, "tk-3c9e71b0d2"
    pem = f"-----BEGIN PRIVATE KEY-----\n{key}\n-----END PRIVATE KEY-----\n"
    project.write("deploy/sa.json", json.dumps({"private_key": pem}))
    project.write("parse.py", 'if "-----BEGIN PRIVATE KEY-----" in text:\n    loadTheKeyFromThisText()\n')
    project.write(".env", f"ALERTS=https://hooks.example.com/services/T0/B0/{hook}\nDB_PASS=tulip\n")
    project.write("print.sh", "cat .env; echo \"{'DB_PASS': 'tu\"\"lip'}\"")
    add_remote = f"git init -q && git remote add origin https://me:{token}@example.com/a.git"
    subprocess.run(add_remote, shell=True, cwd=project.root, env=project.env, check=True)
    editor = await launch(mode="yolo")
    model.will(read("deploy/sa.json"), read("parse.py"), shell("sh print.sh; git remote -v"), say("Done."))

    await editor.prompt("Look.")

    assert "loadTheKeyFromThisText" in sent(model)
    assert "https://me:[redacted]@example.com" in last_result(model)
    assert not [secret for secret in (key, hook, token, "tulip") if secret in sent(model)]


@pytest.mark.parametrize("mode", ["sandboxed", "yolo"])
@pytest.mark.slow
async def test_the_sandbox_hides_what_is_ignored_and_git_never_takes_it_for_deleted(project, model, launch, mode):
    requires("bwrap")
    requires("git")
    project.write(".geminiignore", "private/\nnode_modules/\ndist/\n")
    project.write(USER, rule("deny", toolName="read_file", argsPattern="denied"))
    for name in ("private/a.txt", "denied.txt", "sub/credentials.json"):
        project.write(name, f"{MARK}\n")
    project.write("node_modules/lib.txt", "library\n")
    project.write("dist/old.txt", "old\n")
    project.write("build.sh", "cat private/a.txt denied.txt; cp node_modules/lib.txt dist/ && echo built\n")
    commit = "git add -A && git -c user.name=a -c user.email=a@example.com commit -qm next"
    project.write("release.sh", f"date > stamp; {commit}\n")
    subprocess.run(f"git init -q && {commit}", shell=True, cwd=project.root, env=project.env, check=True)
    editor = await launch(mode=mode)
    lines = ["sh build.sh", "grep -r unsh .", "sh release.sh", "git status --short", commit, "git ls-files"]
    model.will(*map(shell, lines), say("Done."))

    await editor.prompt("Build.")

    built, _, released, status, _, tracked = (turn.results[0] for turn in model.turns[1:])
    assert MARK not in sent(model)
    assert "built" in built
    assert "hid these ignored or secret paths, so they looked empty or forbidden: denied.txt, private." in built
    assert "repository is read-only" in released
    assert " D " not in status
    assert "denied.txt\ndist/lib.txt" in tracked
    assert "private/a.txt" in tracked
    assert not editor.dialogs

    grant = {"fileSystem": {"read": ["private"]}}
    model.will(call("run_shell_command", command="sh build.sh", additional_permissions=grant), say("Done."))
    await editor.prompt("Again.")
    assert MARK in last_result(model)
    assert len(editor.dialogs) == 1

    project.path(".geminiignore").write_bytes("private/\n".encode("utf-16-le"))
    model.will(shell("sh build.sh"), say("Done."))
    await editor.prompt("Again.")
    assert "cannot tell what to hide" in json.dumps(editor.dialogs[1])


async def test_an_ignore_file_in_windows_1252_is_named_and_hides_no_less(project, model, launch):
    project.path(".geminiignore").write_bytes("données/\ncaf[éè].txt\nété’s.txt\n".encode("cp1252"))
    for name in ("données/a.txt", "café.txt", "e\u0301te\u0301\u2019s.txt"):
        project.write(name, f"word {MARK}\n")
    project.write("other.txt", "word\n")
    editor = await launch()
    model.will(call("grep_search", pattern="word"), say("Done."))

    await editor.prompt("Search.")

    assert "1 match in 1 file" in last_result(model)
    assert json.dumps(editor.frames).count("`.geminiignore` is not UTF-8") == 1
