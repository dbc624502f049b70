"""The model's questions, as a form and back again. Pure."""

from collections.abc import Sequence
from typing import Literal, Self

from pydantic import Field, model_validator

from acp_server.agent.tool import Params
from acp_server.models.wire import Json

MAX_QUESTIONS = 4
MAX_CHOICES = 12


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
