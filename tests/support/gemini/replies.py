"""What the model can be scripted to do. Each part of a reply travels in a stream event of its own."""

import dataclasses
import threading


@dataclasses.dataclass(frozen=True)
class Reply:
    parts: tuple = ()
    finish: str | None = "STOP"
    candidate: dict = dataclasses.field(default_factory=dict)  # more keys for the last candidate
    response: dict = dataclasses.field(default_factory=dict)  # more keys for the last event, such as usageMetadata
    http_error: dict | None = None
    stream_error: dict | None = None
    headers: dict = dataclasses.field(default_factory=dict)
    drops: bool = False
    hold: "Hold | None" = None

    def release(self):
        self.hold.released.set()

    @property
    def waiting(self):
        """The stream has reached the point where it is held."""
        return self.hold.reached.is_set()

    @property
    def abandoned(self):
        """The client hung up while the stream was held."""
        return self.hold.abandoned.is_set()


class Hold:
    def __init__(self, parts_before):
        self.parts_before = parts_before
        self.reached, self.released, self.abandoned = threading.Event(), threading.Event(), threading.Event()


NOTHING = Reply()


def raw(*parts, **fields):
    """Parts in wire format, with any other fields of `Reply`."""
    return Reply(parts, **fields)


def say(*chunks):
    return raw(*({"text": chunk} for chunk in chunks))


def think(*chunks):
    """Thoughts alone. Join them to an answer with `together`."""
    return raw(*({"text": chunk, "thought": True} for chunk in chunks))


def call(name, /, **args):
    return raw({"functionCall": {"name": name, "args": args}})


def together(*replies):
    """One reply with the parts of all, which ends as the last one does."""
    return dataclasses.replace(replies[-1], parts=tuple(part for reply in replies for part in reply.parts))


def read(path, **args):
    return call("read_file", file_path=str(path), **args)


def write(path, content, **args):
    return call("write_file", file_path=str(path), content=content, **args)


def replace(path, old, new, instruction="Make the edit.", **args):
    return call("replace", file_path=str(path), old_string=old, new_string=new, instruction=instruction, **args)


def shell(command, **args):
    return call("run_shell_command", command=command, **args)


def finish(reason, reply=NOTHING):
    """End with this finish reason, or with none at all."""
    return dataclasses.replace(reply, finish=reason)


def continued(reply):
    """End with a continuation token. The next scripted reply answers the request that brings it back."""
    return finish("CONTINUATION", reply)


def blocked(reason):
    return Reply(finish=None, response={"promptFeedback": {"blockReason": reason}})


def dropped(reply=NOTHING):
    """Break the connection after these parts, or before the headers if there are none."""
    return dataclasses.replace(reply, finish=None, drops=True)


def held(first=NOTHING, then=NOTHING):
    """Send `first`, and keep the stream open until `.release()`; `then` follows."""
    return dataclasses.replace(together(first, then), hold=Hold(len(first.parts)))


def fail(code, status, message, *details):
    return Reply(http_error={"code": code, "status": status, "message": message, "details": list(details)})


def fail_midstream(reply, code, status, message, *details):
    """Answer 200, send these parts, and then an error."""
    return dataclasses.replace(reply, finish=None, stream_error=fail(code, status, message, *details).http_error)


def retry_info(seconds):
    return {"@type": "type.googleapis.com/google.rpc.RetryInfo", "retryDelay": f"{seconds}s"}


def quota_failure(quota_id):
    return {"@type": "type.googleapis.com/google.rpc.QuotaFailure", "violations": [{"quotaId": quota_id}]}
