"""A checkout, its bare remote, and GitHub's pull requests and comments, for the Brain and its publisher."""

import itertools
import subprocess

from tests.bot.github_stand_in import REPOSITORY

API = f"/repos/{REPOSITORY}"
BOT = {"login": "widgets-bot[bot]", "type": "Bot"}


def git(folder, *words):
    identity = ["-c", "user.name=Maintainer", "-c", "user.email=maintainer@example.com"]
    return subprocess.run(["git", *identity, *words], cwd=folder, check=True, capture_output=True, text=True).stdout


class Forge:
    def __init__(self, project, github):
        self.github, self.root, self.remote = github, project.root, project.scratch / "remote.git"
        self.pulls, self.comments, self.issues = [], [], {}
        self.default_branch = "main"
        self._numbers = itertools.count(101)
        project.write("README.md", "# Widgets\n")
        project.write("old.txt", "old\n")
        project.write(".github/workflows/ci.yml", "on: push\n")
        git(self.root, "init", "-q", "-b", "main")
        git(self.root, "add", ".")
        git(self.root, "commit", "-qm", "Start")
        git(self.root, "clone", "-q", "--bare", ".", self.remote)

        github.route("GET", API, lambda _: self._about())
        github.listing(f"{API}/pulls", self._list_pulls)
        github.route("POST", f"{API}/pulls", self._open_pull)
        github.route("PATCH", rf"{API}/pulls/(\d+)", self._edit_pull)
        github.route("GET", rf"{API}/issues/(\d+)", lambda request: self.issues[int(request.groups[0])])
        github.listing(rf"{API}/issues/(\d+)/comments", lambda request: self.thread(request.groups[0]))
        github.route("GET", rf"{API}/issues/comments/(\d+)", lambda request: self.comments[int(request.groups[0]) - 1])
        github.route("POST", rf"{API}/issues/(\d+)/comments", self._post_comment)

    @property
    def branches(self):
        return dict(
            line.split() for line in git(self.remote, "branch", "--format=%(refname:short) %(objectname)").splitlines()
        )

    def changed(self, pull):
        return git(self.remote, "diff", "--name-status", "main", pull["head"]["ref"]).split()

    def issue(self, body):
        number = next(self._numbers)
        self.issues[number] = {"number": number, "title": "A report", "body": body, "user": {"login": "visitor"}}
        return number

    def comment(self, number, body, association="OWNER", user=None):
        self.comments.append(
            {
                "id": len(self.comments) + 1,
                "issue_url": f"{self.github.url}{API}/issues/{number}",
                "body": body,
                "author_association": association,
                "user": user or {"login": association.lower(), "type": "User"},
            }
        )
        return len(self.comments)

    def thread(self, number):
        return [comment for comment in self.comments if comment["issue_url"].endswith(f"/{number}")]

    def _about(self):
        return {"full_name": REPOSITORY, "default_branch": self.default_branch, "clone_url": str(self.remote)}

    def _list_pulls(self, request):
        state, head = request.query.get("state", "open"), request.query.get("head")
        return [p for p in self.pulls if state in ("all", p["state"]) and head in (None, f"acme:{p['head']['ref']}")]

    def _open_pull(self, request):
        assert request.body["head"] in self.branches
        head = {"ref": request.body["head"], "repo": {"full_name": REPOSITORY}}
        pull = request.body | {"number": next(self._numbers), "state": "open", "head": head, "user": BOT}
        self.pulls.append(pull)
        self.issues[pull["number"]] = pull
        return pull

    def _edit_pull(self, request):
        pull = self.issues[int(request.groups[0])]
        pull.update(request.body)
        return pull

    def _post_comment(self, request):
        return self.comments[self.comment(request.groups[0], request.body["body"], "NONE", BOT) - 1]
