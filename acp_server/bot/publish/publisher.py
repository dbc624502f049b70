"""One commit, one pull request and one reply. Each step first looks for its own mark, so a run can be repeated."""

import hashlib
from collections.abc import Callable, Collection
from typing import Any

from acp_server.base.values import value_type
from acp_server.bot import MAINTAINERS
from acp_server.bot.publish.git import Git, GitError, Remote, scratch_repository
from acp_server.bot.publish.inspection import checked_patch, refuse_secrets
from acp_server.bot.publish.parcel import Change, Comment, Parcel, RefusedError
from acp_server.bot.publish.prose import harmless, mark, unmentioned
from acp_server.github.client import GitHub
from acp_server.github.repository import Repository

COMMITS_SEARCHED = 250  # for one that an earlier run pushed
_LONGEST_BODY = 65_536  # GitHub's limit


@value_type
class Publisher:
    github: GitHub
    repository: Repository
    secrets: Collection[str]
    say: Callable[[str], None]

    def publish(self, parcel: Parcel) -> None:
        """Raises `RefusedError` before anything is written."""
        manifest = parcel.manifest
        if manifest.repository.casefold() != str(self.repository).casefold():
            raise RefusedError(f"This was approved for {manifest.repository!r}, not {self.repository}.")
        refuse_secrets(parcel.texts, self.secrets, "The text")
        note = self._propose(manifest.change, parcel) if manifest.change else ""
        if manifest.reply:
            self._reply(manifest.reply, note)

    def _propose(self, change: Change, parcel: Parcel) -> str:
        """Gives a sentence for the reply."""
        about = self.github.get(self.repository.path)
        default = about["default_branch"]
        if change.branch.casefold() == default.casefold():
            raise RefusedError(f"{default} is the default branch, which the bot never pushes to.")
        head = f"{about['full_name'].partition('/')[0]}:{change.branch}"
        pulls = list(self.github.pages(f"{self.repository.path}/pulls", head=head, state="all"))
        pull = next((each for each in pulls if each["state"] == "open"), None)
        if pulls and not pull:
            self.say(closed := f"#{pulls[0]['number']} is closed, so nothing was pushed.")
            return closed
        reply = parcel.manifest.reply
        key = hashlib.sha256(f"{reply and reply.comment}\n".encode() + parcel.patch).hexdigest()[:20]
        with scratch_repository() as git:
            self._push(git, Remote(about["clone_url"], self.github.token), default, change, parcel.patch, key)
        pull = self._describe(pull, default, change, key)
        return f"The change is in #{pull['number']}." if pull else ""

    def _push(self, git: Git, remote: Remote, default: str, change: Change, patch: bytes, key: str) -> None:
        ref, trailer = f"refs/heads/{change.branch}", f"Acp-Bot-Change: {key}"
        if ref in git.text("ls-remote", "--", remote.url, ref, remote=remote).split():
            parent = git.fetch(remote, ref, COMMITS_SEARCHED)
            if git.text("rev-list", "--fixed-strings", f"--grep={trailer}", parent):
                self.say(f"{change.branch} already has the change.")
                return
        else:
            parent = git.fetch(remote, f"refs/heads/{default}")
        # Only the index is used: no file of the project's or the patch's is ever written out.
        git.run("read-tree", parent)
        try:
            git.run("apply", "--cached", "--whitespace=nowarn", stdin=patch)
        except GitError as error:
            raise RefusedError(f"The patch does not apply. Run `bot brain` again. ({error})") from error
        checked_patch(git, parent, self.secrets)
        message = unmentioned(f"{change.title}\n\n{change.description}\n\n{trailer}\n")
        commit = git.text("commit-tree", git.text("write-tree"), "-p", parent, stdin=message.encode())
        if self.github.dry_run:
            self.say(f"Would push one commit to {change.branch}.")
            return
        git.run("push", "--quiet", "--", remote.url, f"{commit}:{ref}", remote=remote)
        self.say(f"Pushed {commit[:12]} to {change.branch}.")

    def _describe(self, pull: Any, default: str, change: Change, key: str) -> Any:
        """An update is added under the description, so that a maintainer's edits stay."""
        path, title = f"{self.repository.path}/pulls", unmentioned(change.title)
        text = f"{harmless(change.description)}\n\n{mark(key)}"
        if pull is None:
            fields = {"title": title, "body": text, "head": change.branch, "base": default}
            if pull := self.github.write("POST", path, fields):
                self.say(f"Opened #{pull['number']}.")
        elif mark(key) not in (body := pull["body"] or ""):
            body += f"\n\n### Update: {harmless(change.title)}\n\n{text}"
            if len(body) > _LONGEST_BODY:
                self.say(f"The description of #{pull['number']} is full. The commit's message has the update.")
            elif self.github.write("PATCH", f"{path}/{pull['number']}", {"body": body}):
                self.say(f"Updated #{pull['number']}.")
        return pull

    def _reply(self, reply: Comment, note: str) -> None:
        path = f"{self.repository.path}/issues/{reply.issue}/comments"
        own = mark(f"reply-{reply.comment or hashlib.sha256(reply.text.encode()).hexdigest()[:20]}")
        if any(own in (comment["body"] or "") and _may_be_ours(comment) for comment in self.github.pages(path)):
            self.say(f"#{reply.issue} already has the reply.")
        elif self.github.write("POST", path, {"body": "\n\n".join(filter(None, [harmless(reply.text), note, own]))}):
            self.say(f"Replied on #{reply.issue}.")


def _may_be_ours(comment: Any) -> bool:
    """A stranger who pastes the mark must not silence the bot. With a personal token, it posts as a maintainer."""
    return (comment.get("user") or {}).get("type") == "Bot" or comment.get("author_association") in MAINTAINERS
