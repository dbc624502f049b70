"""What the publisher refuses, even when it comes with the right digest."""

import base64

import pytest

from acp_server.bot.publish.git import GitError, Remote, scratch_repository
from acp_server.bot.publish.inspection import why_closed
from acp_server.bot.publish.parcel import Change, Comment, Manifest, Parcel, RefusedError, pack, unpack
from acp_server.bot.publish.prose import harmless, mark
from acp_server.bot.publish.publisher import Publisher
from acp_server.github.repository import Repository
from tests.bot.forge import Forge, git
from tests.bot.github_stand_in import REPOSITORY, TOKEN, GitHubStandIn

CHANGE = Change(branch="acp-bot/change-1", title="Add a file", description="It helps.")


def adding(path, line="text", mode="100644"):
    return f"diff --git a/{path} b/{path}\nnew file mode {mode}\n--- /dev/null\n+++ b/{path}\n@@ -0,0 +1 @@\n+{line}\n"


def moving(old, new):
    return f"diff --git a/{old} b/{new}\nsimilarity index 100%\nrename from {old}\nrename to {new}\n"


def parcel(patch, **fields):
    return Parcel(Manifest(**{"repository": REPOSITORY, "change": CHANGE} | fields), patch.encode())


@pytest.fixture
def forge(project, env):
    with GitHubStandIn() as github:
        yield Forge(project, github)


@pytest.fixture
def publish(forge):
    with forge.github.client() as client:
        yield Publisher(client, Repository("acme", "widgets"), [TOKEN], print).publish


def test_a_forbidden_change_is_refused_before_anything_is_written(forge, publish):
    reply = Comment(issue=forge.issue("Help"), text="Done.")
    for patch, cause in [
        (adding(".GitHub/Workflows/new.yml"), "belongs to the workflows"),
        (moving("old.txt", ".github/workflows/old.yml"), "belongs to the workflows"),
        (moving(".github/workflows/ci.yml", "ci.yml"), "belongs to the workflows"),
        ('--- /dev/null\n+++ "b/\\056github/workflows/a.yml"\n@@ -0,0 +1 @@\n+on: push\n', "belongs to the workflows"),
        (adding("link", ".github/workflows", mode="120000"), "symbolic link"),
        (adding("key.txt", "ghp_" + "a" * 36), "holds a secret"),
        (adding(".gitattributes", "* -diff") + adding("key.txt", TOKEN), "holds a secret"),
        (adding("README.md"), "does not apply"),
        (adding("../outside"), "does not apply"),
        ("".join(adding(f"file{number}") for number in range(51)), "limit of 50 files"),
    ]:
        with pytest.raises(RefusedError, match=cause):
            publish(parcel(patch, reply=reply))
    with pytest.raises(RefusedError, match="holds a secret"):
        publish(parcel(adding("a"), reply=Comment(issue=1, text=TOKEN)))
    with pytest.raises(RefusedError, match="approved for 'acme/other'"):
        publish(parcel(adding("a"), repository="acme/other"))
    forge.default_branch = CHANGE.branch
    with pytest.raises(RefusedError, match="default branch"):
        publish(parcel(adding("a")))

    assert (list(forge.branches), forge.github.writes) == (["main"], [])


def test_a_broken_run_is_finished_by_the_next_and_a_closed_pull_request_stays_closed(forge, publish, project):
    hook = project.write("~/hooks/pre-push", "#!/bin/sh\nexit 1\n")
    hook.chmod(0o755)
    project.write("~/.gitconfig", f"[core]\nhooksPath = {hook.parent}\n")
    issue = forge.issue("Help")
    forge.comment(issue, mark("reply-7"), "NONE")
    approved = parcel(adding("a"), reply=Comment(issue=issue, comment=7, text="Done."))
    publish(approved)
    branches = forge.branches
    forge.pulls.clear()  # as if the run had died after its push

    publish(approved)
    assert (forge.branches, len(forge.pulls), len(forge.thread(issue))) == (branches, 1, 2)

    forge.pulls[0]["state"] = "closed"
    git(forge.remote, "branch", "-D", CHANGE.branch)
    publish(approved)
    assert (list(forge.branches), len(forge.pulls)) == (["main"], 1)


@pytest.mark.parametrize("name", ["change.patch", "proposal.json"])
def test_a_file_that_changed_after_approval_is_refused(tmp_path, name):
    digest = pack(parcel(adding("a")), tmp_path)
    assert unpack(tmp_path, digest) == parcel(adding("a"))

    (tmp_path / name).write_bytes((tmp_path / name).read_bytes() + b"\n")

    with pytest.raises(RefusedError, match="differs from what was approved"):
        unpack(tmp_path, digest)


def test_git_sends_the_token_in_a_header(env):
    with GitHubStandIn(token=None) as host, scratch_repository() as scratch:
        with pytest.raises(GitError) as failure:
            scratch.fetch(Remote(f"{host.url}/acme/widgets.git", TOKEN), "main")

        assert base64.b64decode(host.requests[0].headers["authorization"][6:]).decode() == f"x-access-token:{TOKEN}"
        assert TOKEN not in str(failure.value) + (scratch.folder / ".git" / "config").read_text()


def test_a_closed_path_is_known_by_any_spelling():
    closed = [".github", ".github./workflows /a", ".git\u200chub/workflows/a", "GITHUB~1/WORKFL~1/a", "docs/CODEOWNERS"]
    closed += [".github\\actions\\a", ".github/workflows/a\nb", "app/.gemini/settings.json", ".acp-bot/history/a.csv"]
    assert [path for path in closed if not why_closed(path)] == []
    assert not any(map(why_closed, [".github/ISSUE_TEMPLATE/bug.md", ".gitignore", ".acp-bot/reflexes/a", "workflows"]))


def test_posted_words_notify_nobody_and_keep_their_code():
    text = "Hi @team or a@b.c <!-- acp-bot:x --> ![a](https://example.com)\n```py\n@cache\nif a < b: pass"

    assert harmless(text) == (
        "Hi @\u2060team or a@b.c \\<!-- acp-bot:x --> ![a\\](https://example.com)\n\n```py\n@cache\nif a < b: pass\n```"
    )


async def test_a_refusal_is_one_line_and_no_traceback(project, run_cli):
    project.write("parcel/manifest.json", "{}")

    done = await run_cli("bot", "publish", "--from", "parcel", "--approved", "0" * 64)

    assert (done.stderr.startswith("acp-server: "), done.stderr.count("\n")) == (True, 1)
