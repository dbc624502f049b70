"""One request that the API received, in the forms that tests assert on."""

import json
import re
import time
from functools import cached_property

ROUTE = re.compile(
    r"""/v1(alpha|beta1?)?
        (/projects/[^/]+/locations/[^/]+)? (/publishers/google)?  # Vertex AI
        /models (/(?P<model>[^/:?]+) (:(?P<action>generateContent|streamGenerateContent|countTokens))?)?
        (\?.*)?$""",
    re.VERBOSE,
)
# The keys inside these belong to the caller, not to the API.
FREE_FORM = {"args", "response", "parameters", "parametersJsonSchema", "responseSchema", "responseJsonSchema"}
READS = ("read_file", "read_many_files")


class Request:
    def __init__(self, path, headers, data):
        self.path = path
        self.headers = {name.lower(): value for name, value in headers.items()}
        self.data = data
        self.time = time.monotonic()
        # Searched, not matched, because a gateway's base URL may have a path of its own.
        self.route = ROUTE.search(path)
        self.model = self.route and self.route["model"]
        self.action = self.route and self.route["action"]

    @cached_property
    def body(self):
        """The JSON, with the API's own keys in camel case: it accepts snake case too."""
        return _camel_case(json.loads(self.data or "{}"))

    @property
    def contents(self):
        return self.body.get("contents", [])

    @property
    def text(self):
        """Every text and tool result in the history, as plain text. `contents` has the line numbers of reads too."""
        parts = (part for content in self.contents for part in content.get("parts", []))
        return "\n".join(filter(None, map(_text_of, parts)))

    @property
    def system(self):
        return "\n".join(part["text"] for part in self.body.get("systemInstruction", {}).get("parts", []))

    @property
    def declarations(self):
        return [function for tool in self.body.get("tools", []) for function in tool.get("functionDeclarations", [])]

    @property
    def tools(self):
        return [declaration["name"] for declaration in self.declarations]

    @property
    def responses(self):
        """The newest batch of function responses, in wire format."""
        batches = (parts_of(content, "functionResponse") for content in reversed(self.contents))
        return next(filter(None, batches), [])

    @property
    def results(self):
        return [_text_of({"functionResponse": response}) for response in self.responses]

    @property
    def tokens(self):
        return len(self.data) // 4


def parts_of(content, kind):
    return [part[kind] for part in content.get("parts", []) if kind in part]


def _text_of(part):
    if "functionResponse" in part:
        text = "\n".join(map(str, part["functionResponse"].get("response", {}).values()))
        return without_numbers(text) if part["functionResponse"].get("name") in READS else text
    text = part.get("text")
    return without_numbers(text) if text and text.startswith("<attached ") else text


def without_numbers(text):
    return re.sub(r"(?m)^\d+\t", "", text)


def _camel_case(value):
    if isinstance(value, list):
        return [_camel_case(item) for item in value]
    if not isinstance(value, dict):
        return value
    renamed = {re.sub("_(.)", lambda match: match[1].upper(), key): item for key, item in value.items()}
    return {key: item if key in FREE_FORM else _camel_case(item) for key, item in renamed.items()}
