"""How one model behind a chat endpoint departs from the plain API: guessed from its name, and learnt as it answers."""

import copy
import re
from dataclasses import dataclass, field

_WANTS_REASONING = re.compile(r"deepseek|kimi|moonshot", re.IGNORECASE)
_OPENAI_REASONER = re.compile(r"(openai/)?(o[1-9]|gpt-[5-9])", re.IGNORECASE)
_GEMINI = re.compile(r"(models/|google/)?gemini-", re.IGNORECASE)
_CLAUDE = re.compile(r"~?anthropic/claude", re.IGNORECASE)  # as OpenRouter and its like name it
_ALWAYS_THINKS = re.compile(r"thinking|\bqwq\b|deepseek-r1|minimax-m\d", re.IGNORECASE)
_UNKNOWN_FIELD = re.compile(
    r"unsupported|not supported|not permitted|not allowed|unknown|unrecognized|unexpected|extra_forbidden", re.I
)
#: Fields of a body or a message that a request can do without.
_OPTIONAL = ("reasoning_content", "reasoning_details", "extra_content", "stream_options", "reasoning", "cache_control")


@dataclass
class Quirks:
    maker: str  # marks the reasoning that goes back to this model alone
    wants_reasoning: bool = False  # it refuses a call without `reasoning_content`, also one that another model made
    wants_signatures: bool = False  # it refuses a call without a thought signature
    length_field: str = "max_tokens"
    refused: set[str] = field(default_factory=set)  # of `_OPTIONAL`
    opens_thinking: bool = False  # its template writes the `<think>` that its replies close
    caches_by_marks: bool = False  # nothing is cached unless the request says up to where
    has_cut_a_prompt: bool = False

    @classmethod
    def of(cls, model_id: str) -> "Quirks":
        name = model_id.partition("/")[2]
        return cls(
            f"chat:{model_id}",
            wants_reasoning=bool(_WANTS_REASONING.search(model_id)),
            wants_signatures=bool(_GEMINI.match(name)),
            length_field="max_completion_tokens" if _OPENAI_REASONER.match(name) else "max_tokens",
            opens_thinking=bool(_ALWAYS_THINKS.search(name)),
            caches_by_marks=bool(_CLAUDE.match(name)),
        )

    def learn(self, said: str) -> bool:
        """Take in what a refusal says of the request's form, and tell whether it was news.

        Nothing is ever unlearnt, so retries come to an end.
        """
        before = copy.deepcopy(self)
        if "max_tokens" in said and "max_completion_tokens" in said:
            self.length_field = "max_completion_tokens"
        elif _UNKNOWN_FIELD.search(said):
            self.refused.update(set(_OPTIONAL) & set(re.findall(r"\w+", said)))
        elif "reasoning_content" in said:
            self.wants_reasoning = True
        elif re.search(r"missing.*thought.signature", said, re.IGNORECASE):
            self.wants_signatures = True
        return self != before
