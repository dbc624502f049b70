"""`ask_user`: one form where the editor has forms, and otherwise a dialog of buttons for each question.

The call puts the question itself, so no mode or rule can answer in the user's place.
"""

import contextlib
import json
from collections.abc import Sequence
from typing import Literal, Self

from pydantic import Field, model_validator

from acp_server.agent.tool import CallContext, Params, Result, ToolError, define
from acp_server.agent.user import NoAnswerError, Option, User, ask
from acp_server.base.display import Kind, Markdown
from acp_server.base.markdown import inert
from acp_server.conversations.conversation import as_title
from acp_server.features.planning.call import ConversationCall
from acp_server.models.wire import Json

MAX_QUESTIONS = 4
MAX_CHOICES = 12
_DONE = Option("done", "That's all")
_IN_CHAT = Option("chat", "I'll answer in the chat", allows=False)
_LEFT_BLANK = "The user left the rest unanswered. Don't ask them again with this tool."
_NEEDS_WORDS = "The rest need a typed answer. Ask them in your reply, and end your turn."


class Choice(Params):
    label: str = Field(min_length=1)
    description: str | None = None


class Question(Params):
    question: str = Field(min_length=1)
    header: str | None = Field(None, description="A label of a word or two.")
    type: Literal["choice", "text", "yesno"] | None = None
    options: list[Choice] | None = Field(
        None, description="2 to 4, for a choice. The user can always give another answer."
    )
    multi_select: bool | None = Field(None, alias="multiSelect")
    placeholder: str | None = None

    @model_validator(mode="after")
    def _can_be_answered(self) -> Self:
        if self.type in (None, "choice") and not 2 <= len(self.choices) <= MAX_CHOICES:
            raise ValueError(f"a choice needs 2 to {MAX_CHOICES} options with different labels; or use type text")
        return self

    @property
    def choices(self) -> list[Choice]:
        match self.type:
            case "text":
                return []
            case "yesno":
                return [Choice(label="Yes"), Choice(label="No")]
        return list({choice.label: choice for choice in self.options or ()}.values())

    @property
    def takes_several(self) -> bool:
        return bool(self.multi_select) and self.type in (None, "choice")


class QuestionsParams(Params):
    questions: list[Question] = Field(min_length=1, max_length=MAX_QUESTIONS)


def form_for(questions: Sequence[Question]) -> tuple[str, Json]:
    """A message and a schema. No field is required, since typed words can stand in for a choice."""
    alone = len(questions) == 1
    fields: Json = {}
    for place, question in enumerate(questions):
        title = (question.header or "Answer") if alone else question.question
        hint = {"description": question.placeholder} if question.placeholder else {}
        options = [_option(choice) for choice in question.choices]
        if question.takes_several:
            fields[f"q{place}"] = {"type": "array", "title": title, "items": {"anyOf": options}}
        else:
            fields[f"q{place}"] = {"type": "string", "title": title, **({"oneOf": options} if options else hint)}
        if options and question.type != "yesno":
            fields[f"q{place}_other"] = {"type": "string", "title": "Or in your own words", **hint}
    message = questions[0].question if alone else f"{len(questions)} questions before going on"
    return message, {"type": "object", "properties": fields}


def answers_in(values: Json, count: int) -> dict[int, str]:
    """The answers that are not blank, by question number."""
    answers = {}
    for place in range(count):
        chosen = values.get(f"q{place}")
        given = [*(chosen if isinstance(chosen, list) else [chosen]), values.get(f"q{place}_other")]
        if words := [text for each in given if each is not None and (text := str(each).strip())]:
            answers[place] = ", ".join(words)
    return answers


def _option(choice: Choice) -> Json:
    about = {"description": choice.description} if choice.description else {}
    return {"const": choice.label, "title": choice.label, **about}


class AskUser(ConversationCall[QuestionsParams]):
    _answered = ""

    @property
    def title(self) -> str:
        if self._answered:
            return as_title(f"You answered: {self._answered}")
        return as_title(f"Ask: {', '.join(each.header or each.question for each in self.params.questions)}")

    async def run(self, context: CallContext) -> Result:
        questions = self.params.questions
        if not context.agent.user.present:
            raise ToolError("Denied: there is nobody to ask. Choose for yourself, and say what you assumed.")
        answers, about_the_rest = await _put(context.agent.user, questions)
        if context.agent.user.can_fill:  # a form leaves nothing behind, whereas each dialog's card keeps its answer
            self._answered = "; ".join(answers.values())
            if answers and len(questions) == 1:
                self._answered += f" ({questions[0].question})"
        text = json.dumps({"answers": answers}, ensure_ascii=False)
        shown = [
            Markdown(inert(f"{question.question}\n\n> {answers.get(place, 'No answer')}"))
            for place, question in enumerate(questions)
        ]
        return Result(text if len(answers) == len(questions) else f"{text}\n{about_the_rest}", shown)


async def _put(user: User, questions: Sequence[Question]) -> tuple[dict[int, str], str]:
    if user.can_fill:
        with contextlib.suppress(NoAnswerError):
            return answers_in(await user.fill(*form_for(questions)) or {}, len(questions)), _LEFT_BLANK
    picked = {place: await _pick(user, question) for place, question in enumerate(questions) if question.choices}
    return {place: ", ".join(labels) for place, labels in picked.items() if labels}, _NEEDS_WORDS


async def _pick(user: User, question: Question) -> list[str]:
    """A button gives one answer, so several are gathered one at a time."""
    left = {Option(str(place), as_title(each.label)): each.label for place, each in enumerate(question.choices)}
    about = "\n".join(f"- {each.label}: {each.description}" for each in question.choices if each.description)
    picked: list[str] = []
    while left:
        so_far = f"Chosen so far: {', '.join(picked)}. Any more?" if picked else ""
        text = inert("\n\n".join(filter(None, [question.question, about, so_far])))
        options = [*left, _DONE if picked else _IN_CHAT]
        chosen = await ask(user, as_title(question.header or "Question"), [Markdown(text)], options)
        if chosen is None or chosen not in left:
            break
        picked.append(left.pop(chosen))
        if not question.takes_several:
            break
    return picked


ASK_USER = define("ask_user", Kind.OTHER, QuestionsParams, AskUser)
