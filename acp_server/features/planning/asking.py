"""`ask_user`: one form where the editor has forms, and otherwise a dialog of buttons for each question.

The call puts the question itself, so no mode or rule can answer in the user's place.
"""

import contextlib
import json
from collections.abc import Sequence

from acp_server.agent.tool import CallContext, Result, ToolError, define
from acp_server.agent.user import NoAnswerError, Option, User, ask
from acp_server.base.display import Kind, Markdown
from acp_server.base.markdown import inert
from acp_server.conversations.conversation import as_title
from acp_server.features.planning.call import ConversationCall
from acp_server.features.planning.questions import Question, QuestionsParams, answers_in, form_for

_DONE = Option("done", "That's all")
_IN_CHAT = Option("chat", "I'll answer in the chat", allows=False)
_LEFT_BLANK = "The user left the rest unanswered. Don't ask them again with this tool."
_NEEDS_WORDS = "The rest need a typed answer. Ask them in your reply, and end your turn."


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
