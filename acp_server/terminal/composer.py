"""Where keys go: into the message, or to the question that is open. Nothing typed is dropped on the way."""

import functools
from collections.abc import Awaitable, Callable
from typing import Protocol

from prompt_toolkit.application import get_app
from prompt_toolkit.buffer import Buffer
from prompt_toolkit.completion import Completer
from prompt_toolkit.document import Document
from prompt_toolkit.filters import Condition, is_searching, vi_mode, vi_navigation_mode
from prompt_toolkit.history import History
from prompt_toolkit.key_binding import KeyBindings, KeyPressEvent
from prompt_toolkit.key_binding.vi_state import InputMode
from prompt_toolkit.keys import Keys

from acp_server.terminal import outside
from acp_server.terminal.pastes import with_media_mentioned
from acp_server.terminal.questions import Question, Questions

_TYPED_AHEAD = "That was pasted, or typed before the question. Type it again, or use the arrows."
_NOT_NOW = "Nothing is sent to the model while a secret is asked for."
_ONCE_MORE = "Press Ctrl+C again to leave."


class Actions(Protocol):
    @property
    def busy(self) -> bool: ...

    def send(self, text: str) -> None: ...

    def stop(self) -> None: ...

    def leave(self) -> None: ...

    def cycle_mode(self) -> None: ...


class Composer:
    def __init__(self, actions: Actions, questions: Questions, history: History, completer: Completer) -> None:
        self._actions, self._questions = actions, questions
        self.message = Buffer(history=history, completer=completer, complete_while_typing=True, multiline=True)
        self.field = Buffer(multiline=False)  # of a form. Apart, so that its words never reach the history
        self.hint = ""
        self._hint_before = ""  # as the present key found it
        self._field_of: Question | None = None
        self._typed_for: Question | None = None  # the question that listened when the message's text was begun
        self._was_empty = True
        self._is_away = False
        self.message.on_text_changed += self._on_message_changed

    @property
    def focused(self) -> Buffer:
        return self.field if self._field_of else self.message

    def follow_the_question(self) -> None:
        """A form takes the keys once typing has paused, unless a message is half written."""
        question = self._questions.open
        if self._field_of and self._field_of is not question:
            if self.field.text and not self._field_of.is_secret:
                self._questions.transcript.tell("notice", f"Not sent: {self.field.text}")
            self.field.reset()
            self._field_of = None
        if question and not question.choices and question.listens and not self.message.text:
            self._field_of = question

    @property
    def picked(self) -> int | None:
        """The choice that Enter would give."""
        if not (question := self._questions.open):
            return None
        if question.picked is None and self._typed_for is question:
            return question.numbered(self.message.text)
        return question.picked

    def note_key(self) -> None:
        self._hint_before, self.hint = self.hint, ""
        if question := self._questions.open:
            question.note_key()

    def give_back(self, text: str) -> None:
        self.message.document = Document("\n".join(filter(None, [text, self.message.text])))

    def put_away(self) -> None:
        """Empty the line into the history."""
        self.message.reset(append_to_history=bool(self.message.text.strip()))
        self._was_empty, self._typed_for = True, None

    def bindings(self) -> KeyBindings:
        keys, actions = KeyBindings(), self._actions
        typing = ~is_searching
        choosing = Condition(self._is_choosing) & typing
        can_stop = Condition(lambda: actions.busy or bool(self._questions.open))
        is_empty = Condition(lambda: not get_app().current_buffer.text)
        in_message = Condition(lambda: get_app().current_buffer is self.message)
        wants_words = Condition(lambda: bool((it := self._questions.open) and not it.choices and it.listens))
        has_menu = Condition(lambda: self.message.complete_state is not None)

        keys.add("enter", filter=typing)(self._enter)
        keys.add("c-j", filter=in_message)(lambda event: self.message.insert_text("\n"))
        keys.add("escape", "enter", filter=in_message & ~vi_mode)(lambda event: self.message.insert_text("\n"))
        # With Vi keys, the first Esc leaves insert mode, as ever.
        stops = can_stop & typing & (~vi_mode | vi_navigation_mode | is_empty)
        keys.add("escape", filter=stops, eager=vi_mode)(lambda event: self._escape())
        keys.add("escape", filter=has_menu & ~vi_mode)(lambda event: self.message.cancel_completion())
        keys.add("c-c", filter=typing)(self._interrupt)
        keys.add("c-d", filter=is_empty & in_message)(lambda event: actions.leave())
        keys.add("c-o")(self._show_all)
        keys.add("c-g", filter=in_message)(self._edit)
        keys.add(Keys.BracketedPaste, filter=in_message)(self._paste)
        keys.add("c-z")(lambda event: event.app.suspend_to_background())
        keys.add("s-tab", filter=~has_menu)(lambda event: actions.cycle_mode())
        keys.add("tab", filter=wants_words & in_message & ~has_menu)(self._go_to_field)
        keys.add("up", filter=choosing & ~has_menu)(lambda event: self._move(-1))
        keys.add("down", filter=choosing & ~has_menu)(lambda event: self._move(1))
        return keys

    def _is_choosing(self) -> bool:
        return bool((question := self._questions.open) and question.choices)

    def _move(self, step: int) -> None:
        if (question := self._questions.open) and question.listens:
            question.move(step)

    def _paste(self, event: KeyPressEvent) -> None:
        text, before = event.data.replace("\r\n", "\n").replace("\r", "\n"), self.message.document.text_before_cursor
        is_a_word = not before[-1:].strip() and not before.lstrip().startswith(("!", "/"))
        self.message.insert_text(with_media_mentioned(text) if is_a_word else text)
        self._typed_for = None

    def _show_all(self, event: KeyPressEvent) -> None:
        """In a pager if it is to be approved, as the terminal's own history may be too short for it."""
        if (question := self._questions.open) and question.subject:
            self._go_away(functools.partial(outside.page, question.subject.lines))
        else:
            self._questions.transcript.show_clipped()

    def _edit(self, event: KeyPressEvent) -> None:
        subject = question.subject if (question := self._questions.open) else None
        if subject and (diff := subject.proposal) and not self.message.text:
            alter = functools.partial(subject.alter, transcript=self._questions.transcript)
            self._go_away(functools.partial(outside.edit, diff.new, f"proposal{diff.path.suffix}", alter))
        else:
            self._go_away(functools.partial(outside.edit, self.message.text, "prompt.md", self._take_edited))

    def _take_edited(self, text: str) -> None:
        self.message.document, self._typed_for = Document(text), None

    def _go_away(self, program: Callable[[], Awaitable[None]]) -> None:
        async def run() -> None:
            try:
                await program()
            except (outside.ProgramError, OSError) as error:
                self.hint = str(error)
            finally:
                self._is_away = False
                if question := self._questions.open:  # keys that were meant for the program must not answer it
                    question.start_over()
                get_app().invalidate()

        if not self._is_away:
            self._is_away = True
            if question := self._questions.open:
                question.start_over()
            get_app().create_background_task(run())

    def _go_to_field(self, event: KeyPressEvent) -> None:
        self._field_of = self._questions.open
        event.app.layout.focus(self.field)

    def _on_message_changed(self, buffer: Buffer) -> None:
        question = self._questions.open
        if self._was_empty:
            self._typed_for = question if question and question.listens else None
        self._was_empty = not buffer.text
        if question:
            question.picked = None

    def _enter(self, event: KeyPressEvent) -> None:
        question, message = self._questions.open, self.message
        if event.current_buffer is self.field:
            if question and question is self._field_of:
                question.settle(self.field.text)
                self.field.reset()
            self.follow_the_question()
            event.app.layout.focus(self.focused)
        elif message.complete_state and message.complete_state.current_completion:
            is_folder = message.complete_state.current_completion.text.endswith("/")
            message.complete_state = None
            message.insert_text("" if is_folder else " ")
        elif question and (picked := self.picked) is not None:
            if question.numbered(message.text) is not None:
                message.text = ""
            question.settle(picked)
        elif question and question.numbered(message.text) is not None:
            message.text, self.hint = "", f"{message.text.strip()}: {_TYPED_AHEAD}"
        elif question and question.is_secret:  # it may be the secret, typed too soon
            self.hint = _NOT_NOW
        elif message.document.text_before_cursor.endswith("\\"):
            message.delete_before_cursor()
            message.insert_text("\n")
        elif (text := message.text).strip():
            self.put_away()
            event.app.vi_state.input_mode = InputMode.INSERT
            self._actions.send(text)

    def _escape(self) -> None:
        """In a form's field it declines the form. Anywhere else it stops the turn."""
        if self._field_of and self._field_of is self._questions.open:
            self._field_of.settle(None)
        else:
            self._actions.stop()

    def _interrupt(self, event: KeyPressEvent) -> None:
        if self._actions.busy or self._questions.open:
            self._actions.stop()
        elif self.message.text:
            self.put_away()
        elif self._hint_before == _ONCE_MORE:
            self._actions.leave()
        else:
            self.hint = _ONCE_MORE
