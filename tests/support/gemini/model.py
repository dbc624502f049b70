"""Deciding what each request gets: a refusal, or the next scripted reply."""

import dataclasses
import itertools
import threading
from collections import deque

from tests.support.gemini.replies import fail, raw, say
from tests.support.gemini.rules import broken_rules
from tests.support.gemini.server import Server
from tests.support.gemini.signatures import REVOKED, Signatures, decode


class Model:
    def __init__(self):
        self.requests = []  # for content, refused ones included
        self.lookups = []  # for a token count or a model's details
        self.refusals = []  # any left here at teardown fail the test
        self.context_window = None  # in tokens of four bytes
        self.gives_call_ids = True
        self._script, self._asides = deque(), deque()
        self._signatures = Signatures()
        self._continuations = set()
        self._call_numbers = itertools.count(1)
        self._lock = threading.Lock()
        self._server = Server(self.reply_to)
        self.url = self._server.url

    def will(self, *replies):
        """Script the requests that declare functions. A reply may be a function of the request."""
        self._script.extend(replies)

    def forget_script(self):
        self._script.clear()

    def aside(self, *replies):
        """Script the requests that declare none: summaries, searches, checks of access."""
        self._asides.extend(replies)

    @property
    def turns(self):
        return [request for request in self.requests if request.tools]

    @property
    def results(self):
        return self.turns[-1].results

    @property
    def result(self):
        """The last tool result that the model was given."""
        return self.results[-1]

    def accept_signatures(self, contents):
        """Take the signatures in a history as issued here."""
        self._signatures.record(part for content in contents for part in content["parts"])

    def invalidate_signatures(self):
        """Reject the signatures issued so far, as after a change of key. Those refusals are expected."""
        self._signatures.revoke_all()

    def take_refusals(self):
        """Return the refusals so far, and count them as expected."""
        taken, self.refusals = self.refusals, []
        return taken

    def close(self):
        self._server.close()

    def reply_to(self, request):
        with self._lock:
            if not request.route:
                # Anyone else is another test's client, still calling on a server that had this port before.
                if "x-goog-api-client" in request.headers:
                    self.refusals.append(f"No such URL: {request.path}")
                return fail(404, "NOT_FOUND", f"No such URL: {request.path}")
            if request.action in (None, "countTokens"):
                return self._look_up(request)
            self.requests.append(request)
            if message := self._refuse(request):
                return fail(400, "INVALID_ARGUMENT", message)
            reply = self.next_reply(has_tools=bool(request.tools))
        return self._issue(reply(request) if callable(reply) else reply)

    def next_reply(self, *, has_tools):
        queue = self._script if has_tools else self._asides
        return queue.popleft() if queue else say("Done.")

    def _look_up(self, request):
        self.lookups.append(request)
        if self._asides and getattr(self._asides[0], "http_error", None):
            return self._asides.popleft()
        details = {"name": f"models/{request.model or 'gemini'}", "inputTokenLimit": self.context_window or 2**20}
        if request.action:
            return raw(finish=None, response={"totalTokens": request.tokens})
        return raw(finish=None, response=details if request.model else {"models": [details]})

    def _refuse(self, request):
        faults = list(broken_rules(request, self._signatures))
        token = None if faults else request.body.get("continuationToken")
        if token and decode(token) not in self._continuations:
            faults.append("Invalid continuation token.")
        self.refusals += [fault for fault in faults if fault != REVOKED]
        if self.context_window and request.tokens > self.context_window:
            faults.append(
                f"The input token count ({request.tokens}) exceeds "
                f"the maximum number of tokens allowed ({self.context_window})."
            )
        return faults[0] if faults else None

    def _issue(self, reply):
        parts = self._signatures.sign(map(self._with_call_id, reply.parts), complete=reply.finish == "STOP")
        candidate = dict(reply.candidate)
        if reply.finish == "CONTINUATION":
            token = candidate.setdefault("continuationToken", self._signatures.new_token())
            self._continuations.add(decode(token))
        return dataclasses.replace(reply, parts=parts, candidate=candidate)

    def _with_call_id(self, part):
        if "functionCall" not in part or not self.gives_call_ids:
            return part
        return part | {"functionCall": {"id": f"call-{next(self._call_numbers)}", **part["functionCall"]}}
