"""`write_todos`, which is the editor's plan, and `update_topic`, which is the conversation's title."""

from typing import Annotated

from pydantic import StringConstraints

from acp_server.agent.tool import CallContext, Params, Result, ToolError, define
from acp_server.base.display import Kind, Markdown
from acp_server.base.markdown import inert
from acp_server.conversations.conversation import as_title
from acp_server.conversations.plans import Planned, Step, StepStatus
from acp_server.features.planning.call import ConversationCall

MAX_TODOS = 200


class Todo(Params):
    description: Annotated[str, StringConstraints(strip_whitespace=True, min_length=1)]
    status: StepStatus


class TodosParams(Params):
    todos: list[Todo]


class TopicParams(Params):
    title: str = ""
    summary: str = ""
    strategic_intent: str = ""


class WriteTodos(ConversationCall[TodosParams]):
    @property
    def title(self) -> str:
        return "Update the plan" if self.params.todos else "Clear the plan"

    async def run(self, context: CallContext) -> Result:
        steps = [Step(" ".join(todo.description.split()), todo.status) for todo in self.params.todos]
        if len(steps) > MAX_TODOS:
            raise ToolError(f"The list has {len(steps)} steps, over the limit of {MAX_TODOS}. Join some of them.")
        if (begun := sum(step.status == "in_progress" for step in steps)) > 1:
            raise ToolError(f"Only one step can be in_progress, not {begun}. Send the list again.")
        context.agent.main.conversation.append(Planned(steps))
        done = sum(step.status == "completed" for step in steps)
        return Result(f"The user sees the list: {done} of {len(steps)} done." if steps else "The list is cleared.")


class UpdateTopic(ConversationCall[TopicParams]):
    @property
    def title(self) -> str:
        return as_title(f"Topic: {self.params.title.strip() or self.params.strategic_intent or self.params.summary}")

    async def run(self, context: CallContext) -> Result:
        notes = [note for note in (self.params.summary, self.params.strategic_intent) if note.strip()]
        if not (notes or self.params.title.strip()):
            raise ToolError("Give a title.")
        context.agent.set_title(self.params.title)
        return Result("Noted.", [Markdown(inert(note)) for note in notes])


WRITE_TODOS = define("write_todos", Kind.THINK, TodosParams, WriteTodos)
UPDATE_TOPIC = define("update_topic", Kind.THINK, TopicParams, UpdateTopic)
