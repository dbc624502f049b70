"""One run of the Brain: reason, critique, remember. Only what the critique approved leaves it."""

import datetime
import hashlib
import os
from collections.abc import Callable, Collection
from pathlib import Path

import anyio

from acp_server.agent.tool import Tool
from acp_server.base.private_files import write_atomically
from acp_server.base.values import value_type
from acp_server.bot import FOLDER
from acp_server.bot.brain import lessons
from acp_server.bot.brain.conversation import ADVISER, AUTHOR, CRITIC, Conversations, UnfinishedError, prompt_text
from acp_server.bot.brain.evidence import Evidence, summary
from acp_server.bot.brain.lessons import Ledger
from acp_server.bot.brain.occasion import Occasion
from acp_server.bot.brain.testbed import Testbed
from acp_server.bot.brain.tools import evidence_tools, lesson_tool, staging_tool, testing_tool
from acp_server.bot.brain.untrusted import approves, clipped, wrap
from acp_server.bot.brain.workbench import Staged, Workbench
from acp_server.bot.publish.git import Git, GitError, Remote, scratch_repository
from acp_server.bot.publish.inspection import refuse_secrets
from acp_server.bot.publish.parcel import MAX_TEXT_LENGTH, Change, Comment, Manifest, Parcel, RefusedError
from acp_server.config.files import read_text
from sandbox import SandboxError

MAX_OPEN_PULLS = 5  # with this many waiting, a scheduled run only takes notes
MAX_PAPER_LENGTH = 400_000


@value_type
class Brain:
    root: Path
    occasion: Occasion
    evidence: Evidence
    conversations: Conversations
    secrets: Collection[str]
    say: Callable[[str], None]

    def run(self, *, enable_prs: bool, clear_memory: bool) -> Parcel | None:
        """What is to be published, if anything. Raises `ExplainedError`."""
        if clear_memory or not self._lessons.exists():
            write_atomically(self._lessons, lessons.BLANK.encode())
        if enable_prs and not self.occasion.issue and len(self.occasion.own_pulls) >= MAX_OPEN_PULLS:
            self.say(f"{MAX_OPEN_PULLS} of the bot's pull requests await review, so this run only takes notes.")
            enable_prs = False
        papers = self._papers()
        with scratch_repository() as git:
            bench = self._workbench(git)
            answer = self._reason(bench, papers, may_write=enable_prs)
            parcel = self._parcel(bench.staged, answer)
            if parcel is None:
                self.say("There is nothing to publish.")
                return None
            bench.restore()  # the critique must not be steered by a file that the author left lying about
            objection = self._critique(bench.folder, parcel, papers)
        subject = repr(bench.staged.title) if bench.staged else f"the reply on #{self.occasion.issue}"
        outcome = f"Rejected {subject}. {objection}" if objection else f"Approved {subject}."
        self._decided("review", outcome)
        self.say(outcome)
        return self._parcel(None, prompt_text("rejected_reply")) if objection else parcel

    def _reason(self, bench: Workbench, papers: dict[str, str], *, may_write: bool) -> str:
        tools = [*self._evidence_tools(), lesson_tool(self._record), *(self._authors_tools(bench) if may_write else [])]
        names = ["interactive" if self.occasion.issue else "scheduled"]
        names += ["follow_up"] if self.occasion.continued else []
        names += [] if may_write else ["notes_only"]
        task = "\n\n".join([f"The repository is {self.evidence.repository}.", *map(prompt_text, names)])
        try:
            return anyio.run(
                self.conversations.hold, AUTHOR if may_write else ADVISER, bench.folder, tools, task, papers
            )
        except UnfinishedError as error:
            self._decided("failure", f"The run failed, and published nothing. {error}")
            raise

    def _authors_tools(self, bench: Workbench) -> list[Tool]:
        try:
            return [staging_tool(bench), testing_tool(Testbed.open(self.root, bench.folder, os.environ))]
        except SandboxError as error:
            self.say(f"The model cannot test its change, since it gets no shell without a sandbox. {error}")
            return [staging_tool(bench)]

    def _critique(self, folder: Path, parcel: Parcel, papers: dict[str, str]) -> str:
        """Why it is rejected. Empty if it is approved."""
        # Without the lessons, through which the author could address its critic.
        shown = {name: text for name, text in papers.items() if name != "lessons"}
        shown["proposal"] = wrap(parcel.manifest.model_dump_json(indent=1, exclude_none=True))
        shown["patch"] = wrap(parcel.patch.decode(errors="replace") or "None.")
        try:
            refuse_secrets(parcel.texts, self.secrets, "The text")
            answer = anyio.run(
                self.conversations.hold, CRITIC, folder, self._evidence_tools(), prompt_text("review"), shown
            )
        except (RefusedError, UnfinishedError) as error:
            return f"The review failed: {error}"
        return "" if approves(answer) else answer.strip() or "The review gave no verdict."

    def _parcel(self, staged: Staged | None, answer: str) -> Parcel | None:
        occasion, change, reply = self.occasion, None, None
        if staged:
            # Named for its patch, so that the same idea on another day finds its old pull request.
            fresh = occasion.stem + hashlib.sha256(staged.patch).hexdigest()[:10]
            branch = occasion.continued["head"]["ref"] if occasion.continued else fresh
            change = Change(branch=branch, title=staged.title, description=_printable(staged.description))
        if occasion.issue:
            reply = Comment(issue=occasion.issue, comment=(occasion.comment or {}).get("id"), text=_printable(answer))
        manifest = Manifest(repository=str(self.evidence.repository), change=change, reply=reply)
        return Parcel(manifest, staged.patch if staged else b"") if change or reply else None

    def _workbench(self, git: Git) -> Workbench:
        if pull := self.occasion.continued:
            github = self.evidence.github
            url = github.get(self.evidence.repository.path)["clone_url"]
            return Workbench(git, Remote(url, github.token), f"refs/heads/{pull['head']['ref']}", self.secrets)
        try:
            return Workbench(git, Remote(str(self.root)), "HEAD", self.secrets)
        except GitError as error:
            raise GitError(f"{self.root} cannot be copied. Use a git checkout that has a commit. ({error})") from error

    def _papers(self) -> dict[str, str]:
        """What the model starts from, by name."""
        occasion, folder = self.occasion, self.root / FOLDER
        papers = {
            "goals": clipped(read_text(folder / "goals.md") or "None.", MAX_PAPER_LENGTH),
            "metrics": wrap(read_text(folder / "history" / "metrics-before.csv") or "None.", MAX_PAPER_LENGTH),
            "lessons": wrap(read_text(self._lessons) or "None.", MAX_PAPER_LENGTH),
            "own-pull-requests": wrap(summary(occasion.own_pulls)),
        }
        if occasion.issue:
            papers["thread"] = self.evidence.thread(occasion.issue)
        if occasion.comment:
            papers["request"] = wrap(summary([occasion.comment], MAX_PAPER_LENGTH))
        return papers

    def _evidence_tools(self) -> list[Tool]:
        return evidence_tools(self.evidence, self.root / FOLDER / "history" / "metrics-timeseries.csv")

    @property
    def _lessons(self) -> Path:
        return self.root / FOLDER / lessons.FILE

    def _decided(self, kind: str, text: str) -> None:
        self._record(Ledger.DECISION, f"{kind}-{datetime.datetime.now(datetime.UTC):%Y%m%d-%H%M%S}", text)

    def _record(self, ledger: Ledger, key: str, text: str) -> None:
        """At once, so that a run that is killed keeps what it has learned."""
        updated = lessons.recorded(read_text(self._lessons) or lessons.BLANK, ledger, key, text, datetime.date.today())
        write_atomically(self._lessons, updated.encode(errors="replace"))


def _printable(text: str) -> str:
    return clipped(text.replace("\0", "").strip(), MAX_TEXT_LENGTH) or "I have nothing to add."
