"""A command in a draft sees disk, unsaved text and the draft, and changes only the draft."""

import re
import shutil
import tempfile
from pathlib import Path

import pytest

from tests.support.gemini import call, read, replace, say, shell, write
from tests.support.subagents import complete, define, invoke
from tests.support.waiting import until

APP = "a = 1\nb = 2\nc = 3\nd = 4\ne = 5\n"
slow = pytest.mark.slow
on_layers = pytest.mark.parametrize("bench", ["layers"], indirect=True)
on_copies = pytest.mark.parametrize("bench", ["mounted", "copy"], indirect=True)


def output(result):
    return re.search(r"Output:\n(.*?)\nExit code", result, re.DOTALL)[1]


@pytest.mark.parametrize(
    "bench", ["layers", pytest.param("mounted", marks=slow), pytest.param("copy", marks=slow)], indirect=True
)
async def test_commands_build_on_the_draft_and_the_users_files_stay(bench):
    editor, before, root = await bench.open(), bench.state(), bench.project.root
    editor.type("app.py", APP + "typed = 6\n")

    line = f"sed -i s/2/20/ {root}/app.py && mv src lib && mkdir out && cat app.py > out/all && touch .gitignore; pwd"
    told = await bench.does(replace("app.py", "a = 1", "a = 10"), shell(line))
    editor.append("app.py", "later = 7\n")

    assert output(told) == str(root)
    assert ".gitignore" not in told
    assert output(await bench.run("git status --short; ls; grep -c . out/all; grep 0 app.py; tail -1 app.py")) == (
        " M app.py\n D src/deep/more.txt\n D src/lib.txt\n?? lib/\napp.py\nlib\nout\n6\na = 10\nb = 20\nlater = 7"
    )
    assert "more" in await bench.does(read("lib/deep/more.txt"))
    assert "typed = 6" in await bench.does(read("out/all"))
    assert output(await bench.run("cat more.txt", dir_path="lib/deep")) == "more"
    assert (bench.state(), editor.text("app.py")) == (before, APP + "typed = 6\nlater = 7\n")
    assert not editor.dialogs


@slow
async def test_git_looks_and_never_writes(bench):
    bench.project.write("release.sh", "git commit -qam Release\n")
    await bench.open()
    before = bench.state()

    refusal = await bench.run("echo half > app.py && git commit -am Half")
    looked = await bench.run("echo 'f = 6' >> app.py; git branch --show-current >/dev/null && git diff")
    scripted = await bench.run("sh release.sh")

    assert all("A commit waits until" in told for told in (refusal, scripted))
    assert "chosen another mode" in refusal
    assert ("+f = 6" in looked, "half" in looked) == (True, False)
    assert bench.state() == before


@slow
async def test_no_grant_opens_the_real_project(bench):
    await bench.open()
    before, root = bench.state(), bench.project.root
    grant = {"fileSystem": {"write": [str(root / ".git"), str(root / "src"), f"{root}/new/"]}}
    spelt_in_parts = f"real='{root.parent}'/{root.name}; echo x > $real/src/lib.txt; echo x > $real/.git/description"

    await bench.run(spelt_in_parts, additional_permissions=grant)

    assert bench.state() == before


@slow
async def test_a_project_in_tmp_is_not_writable_either(bench):
    with tempfile.TemporaryDirectory(dir="/tmp") as folder:
        root = Path(shutil.copytree(bench.project.root, Path(folder, "above", "project")))
        editor = await bench.open()
        await editor.new_session(root)

        told = await bench.run(
            f"cd '{folder}'/above; echo x > project/app.py; mv ../above ../moved; mktemp && echo made"
        )

        assert "made" in output(told)
        assert (root / "app.py").read_text() == APP


@slow
async def test_secret_and_ignored_files_stay_hidden(bench):
    bench.project.write(".geminiignore", "src/deep/\n")
    bench.project.write("id_rsa", "-----BEGIN OPENSSH PRIVATE KEY-----\nkey material\n")
    await bench.open()

    told = await bench.run("grep -r -e material -e more -e lib . --exclude-dir=.git -h")

    assert ("key material" in told, "\nmore\n" in told, "lib\n" in told) == (False, False, True)
    assert "Changed" not in told


@slow
async def test_secret_files_that_only_the_draft_has_are_hidden_from_a_look(bench):
    bench.project.write(".gitignore", ".env\n")
    editor = await bench.open()
    await bench.does(write("new/server.pem", "PRIVATE KEY\nmaterial-1\n"), write("public.pem", "material-2\n"))
    await bench.run("echo A=material-$((1 + 2)) > .env")
    before, search = bench.state(), "grep -rh material . --exclude-dir=.git"

    def seen(told):
        return sorted(re.findall(r"material-(\d)", told))

    told = await bench.run(search)
    assert (seen(told), "Changed" in told) == (["2"], False)
    assert seen(await bench.run("cat new/server.pem")) == []
    assert "loaded 10" in await bench.run(". ./.env; echo loaded ${#A}")
    asked = len(editor.dialogs)
    told = await bench.run(search, additional_permissions={"fileSystem": {"read": ["new/server.pem"]}})
    assert ("1" in seen(told), len(editor.dialogs)) == (True, asked + 1)
    assert bench.state() == before


@slow
async def test_output_is_what_git_ignores_as_the_command_left_it(bench):
    bench.by_hand("echo old > kept.log && git add -f kept.log && git commit -qm Log")
    await bench.open()

    told = await bench.run(
        "echo dist/ >> .gitignore; mkdir -p dist env __pycache__; touch dist/a env/pyvenv.cfg __pycache__/a new.log; "
        "echo new > kept.log"
    )

    assert "Changed in the draft: .gitignore, kept.log" in told.splitlines()
    assert output(await bench.run("ls dist env new.log")) == "new.log\n\ndist:\na\n\nenv:\npyvenv.cfg"


@slow
async def test_a_save_during_a_command_is_not_undone(bench):
    editor, flag = await bench.open(), bench.project.scratch / "tmp" / "flag"
    line = f"sed -i s/1/10/ app.py; touch {flag}; while test -e {flag}; do sleep 0.02; done"
    bench.model.will(shell("sh wait.sh"), say("Done."))
    bench.project.write("wait.sh", line)

    turn = editor.start_prompt("Go on.")
    await until(flag.exists)
    bench.project.write("app.py", APP.replace("5", "50"))
    flag.unlink()
    await turn
    assert "The user changed these files while the command ran" in bench.model.turns[-1].text

    assert output(await bench.run("grep 0 app.py")) == "a = 10"
    await editor.prompt("/apply")
    assert editor.text("app.py") == APP.replace("5", "50")


@slow
@pytest.mark.parametrize("how", ["cancel", "kill"])
async def test_a_command_that_is_cut_short_loses_nothing(bench, how):
    editor, flag = await bench.open(), bench.project.scratch / "tmp" / "flag"
    await bench.does(replace("app.py", "a = 1", "a = 10"), shell("mkdir out; echo built > out/a"))
    bench.model.will(shell(f"sed -i s/5/50/ app.py; touch {flag}; sleep 60"))

    turn = editor.start_prompt("Go on.")
    await until(flag.exists)
    if how == "cancel":
        editor.cancel()
        await turn
    else:
        turn.cancel()
        await editor.kill()
        bench.editor = await editor.reloaded(bench.launch)
        await bench.editor.set_mode("draft")

    assert "e = 50" in await bench.does(read("app.py"))
    assert output(await bench.run("grep 0 app.py; cat out/a")) == "a = 10\ne = 50\nbuilt"


@slow
async def test_a_jobs_changes_join_the_draft(bench):
    await bench.open()
    started = await bench.run("echo up > server.log; echo job > made.txt; sleep 60", is_background=True)
    pid = int(re.search(r"pid (\d+)", started)[1])

    seen = await bench.does(
        replace("app.py", "a = 1", "a = 10"), shell("until test -s made.txt; do sleep 0.02; done; cat server.log")
    )
    await bench.does(call("stop_background_process", pid=pid))

    assert "may go on seeing" in started
    assert output(seen) == "up"
    assert output(await bench.run("cat made.txt server.log; head -1 app.py")) == "job\nup\na = 10"
    assert "job" in await bench.does(read("made.txt"))
    assert not bench.project.path("made.txt").exists()


@slow
async def test_two_drafts_and_two_folders_do_not_meet(bench):
    other = bench.project.write(bench.project.scratch / "other" / "note.txt", "real\n")
    first = await bench.open("--include-directories", str(other.parent))
    await bench.run("echo first | tee app.py a.log ../other/note.txt")

    await bench.open("--include-directories", str(other.parent))
    assert output(await bench.run("head -qn1 app.py ../other/note.txt; ls *.log 2>/dev/null")) == "a = 1\nreal"
    bench.editor = first
    assert output(await bench.run("cat app.py a.log ../other/note.txt")) == "first\nfirst\nfirst"
    assert other.read_text() == "real\n"


@slow
async def test_what_was_built_from_discarded_typing_is_out_of_date(bench):
    editor = await bench.open()
    editor.type("app.py", "typed\n")
    await bench.run("cp app.py built.log")

    editor.discard("app.py")

    assert output(await bench.run("test app.py -nt built.log && head -1 app.py")) == "a = 1"


@slow
async def test_output_goes_once_the_draft_is_applied(bench):
    bench.project.write("out/a", "real\n")
    editor = await bench.open()
    await bench.run("echo built | tee out/a out/b > made.txt")

    await editor.prompt("/apply")

    assert bench.by_hand("cat made.txt out/*") == "built\nreal\n"
    assert output(await bench.run("cat made.txt out/*")) == "built\nreal"


@slow
async def test_too_many_changes_are_refused_whole(bench):
    await bench.open()

    told = await bench.run("echo x > app.py; mkdir many; cd many; seq 10001 | xargs touch")

    assert "None of the command's changes were kept" in told
    assert output(await bench.run("head -1 app.py; ls")) == "a = 1\napp.py\nsrc"


@slow
@on_layers
async def test_a_rename_that_layers_refuse_is_explained(bench):
    await bench.open()

    assert "move_file" in await bench.run("""python -c 'import os; os.rename("src", "lib")'""")


@slow
@on_copies
async def test_a_link_that_a_command_left_is_not_written_through(bench):
    outside = bench.project.scratch / "outside"
    outside.mkdir()
    bench.project.write("out/a.txt", "1\n")
    await bench.open()
    await bench.run(f"rm -r out; ln -s {outside} out")

    bench.project.write("out/b.txt", "2\n")
    await bench.run("true")

    assert not list(outside.iterdir())


@slow
@on_layers
async def test_unconfined_commands_ask_and_run_in_a_copy(bench):
    editor = await bench.open("--no-sandbox")
    before = bench.state()

    await bench.run("echo changed > app.py")

    assert "No sandbox confines commands" in str(editor.dialogs)
    assert "changed" in await bench.does(read("app.py"))
    assert bench.state() == before


@slow
@on_layers
async def test_a_subagents_job_ends_with_its_own_draft_and_its_changes_join(bench):
    define(bench.project, fields="own_draft: true")
    await bench.open()
    job = shell("echo job > made.txt; sleep 60", is_background=True)

    await bench.does(invoke(), job, shell("until test -s made.txt; do sleep 0.02; done"), complete("Started."))

    assert output(await bench.run("cat made.txt")) == "job"
    assert not bench.project.path("made.txt").exists()
