"""Finding the simple commands of a bash line, in a syntax tree that is checked as it is read.

tree-sitter-bash is made for highlighting and forgives much. Only known kinds of node are accepted, and every byte of
the line must be accounted for; the rest is distrusted, though still searched for commands that a deny rule may match.
"""

import re
from collections.abc import Callable, Mapping, Sequence
from itertools import pairwise
from typing import ClassVar

import tree_sitter_bash
from tree_sitter import Language, Node, Parser

from acp_server.policy.shell import hazards, quoting
from acp_server.policy.shell.analysis import Budget, LimitError, SimpleCommand, Word, quoted
from acp_server.policy.shell.words import SUBSTITUTIONS, read_expanded, read_word, split_words, text_of

MAX_NESTING = 64

_BASH = Language(tree_sitter_bash.language())
_CHAINS = {"list", "pipeline", "negated_command"}
_BLOCKS = {"subshell", "compound_statement", "if_statement", "while_statement", "for_statement", "case_statement"}
_CLAUSES = {"program", "do_group", "elif_clause", "else_clause"}
_SIMPLE = {"command", "declaration_command", "unset_command", "variable_assignment", "variable_assignments"}
_REDIRECTS = {"file_redirect", "heredoc_redirect", "herestring_redirect"}
_OPERATORS = {";", "&", "&&", "||", "|", "|&", "(", ")", "$(", "<(", ">(", "`", ";;", ";&", ";;&"}
_KEYWORDS = {"!", "{", "}", "if", "then", "elif", "else", "fi", "while", "until", "for", "in", "do", "done", "esac"}
_NOT_FILES = {"/dev/null", "/dev/stdout", "/dev/stderr"}
_DELIMITER = re.compile(r"""(['"])([\w .-]+)\1|(\\?)([\w.-]+)""")


class BashLine:
    def __init__(self, line: str, budget: Budget) -> None:
        self.commands: list[SimpleCommand] = []
        self.substitutes = False
        self.loops = False
        self.detaches = False
        self.doubts: list[str] = []
        #: Text that the parser did not take apart as bash would.
        self.distrusted: list[str] = []
        #: What `for` gives its variables, each as `name=value`, or as `name` if that is not known.
        self.loop_values: list[str] = []
        self._in_double_brackets = False
        self._source = line.encode(errors="replace")
        self._depth = 0
        #: The commands that a redirection written here would apply to.
        self._latest: list[SimpleCommand] = []
        root = Parser(_BASH).parse(self._source).root_node
        budget.spend(root.descendant_count)
        if root.has_error:
            self.doubts.append("its syntax could not be read")
            self.distrusted.append(line)
        self._check_gap(0, root.start_byte)
        self.visit(root)
        self._check_gap(root.end_byte, len(self._source))

    def between(self, start: int, end: int) -> str:
        return self._source[start:end].decode(errors="replace")

    def distrust(self, text: str) -> None:
        self.doubts.append(f"{quoted(text)} is syntax that is not analysed")
        self.distrusted.append(text)

    def joins_tests(self, node: Node) -> bool:
        """Whether this is the `&&` or `||` of `[[ a && b ]]`, which starts no command."""
        if not self._in_double_brackets or node.type not in ("&&", "||"):
            return False
        return self.between(node.start_byte - 1, node.end_byte + 1) == f" {node.type} "

    def visit(self, node: Node) -> None:
        if self._depth >= MAX_NESTING:
            raise LimitError(f"it nests more than {MAX_NESTING} deep")
        self._depth += 1
        first = len(self.commands)
        self.loops |= node.type == "do_group"
        outer, self._in_double_brackets = self._in_double_brackets, _is_double_brackets(node)
        if node.type in _SIMPLE or node.type == "test_command":
            self._simple([node] if node.type == "variable_assignment" else node.children)
        elif read := self._readers.get(node.type):
            read(self, node)
        elif node.type in _CHAINS or node.type in _BLOCKS or node.type in _CLAUSES:
            self._sequence(_flattened(node))
        else:
            self.doubts.append(f"{quoted(text_of(node))} is syntax that is not analysed")
            for child in node.named_children:
                self.visit(child)
        if node.type in _BLOCKS:
            self._latest = self.commands[first:]
        self._in_double_brackets = outer
        self._depth -= 1

    def _sequence(self, nodes: Sequence[Node]) -> None:
        for index, node in enumerate(nodes):
            if index:
                self._check_gap(nodes[index - 1].end_byte, node.start_byte)
                self._check_apart(nodes[index - 1], node)
            self.detaches |= node.type == "&"
            if node.type == "comment":
                if node.start_byte and self._source[node.start_byte - 1] not in b" \t\n;":
                    self.distrust(text_of(node))
            elif node.is_named:
                self.visit(node)
            elif node.type not in _OPERATORS | _KEYWORDS or text_of(node).lstrip(" \t\n") != node.type:
                self.distrust(text_of(node))

    def _check_gap(self, start: int, end: int) -> None:
        gap = self.between(start, end)
        blanks = gap.replace("\\\n", "")
        if blanks.strip(" \t\n") or (gap and not blanks):
            self.distrust(gap)

    def _check_apart(self, left: Node, right: Node) -> None:
        """`{a`, `!a` and `done#` are single words to bash, and `((` opens arithmetic, not two subshells."""
        are_words = left.type not in _OPERATORS and right.type not in _OPERATORS
        is_arithmetic = left.type == "(" and self._source.startswith(b"(", right.start_byte)
        if left.end_byte == right.start_byte and (are_words or is_arithmetic):
            self.distrust(text_of(left)[-1:] + text_of(right))

    def _substitution(self, node: Node) -> None:
        self.substitutes = True
        text = text_of(node).lstrip()
        # Bash ends backticks at the next one, and takes out backslashes, before it parses what is inside.
        if text.startswith(("$((", "$`")) or (text.startswith("`") and re.search(r"[`\\]", text[1:-1])):
            self.distrust(text)
        latest = self._latest
        self._sequence(node.children)
        self._latest = latest

    def _words(self, nodes: Sequence[Node]) -> list[Word]:
        return [read_word(self, pieces) for pieces in split_words(self, nodes)]

    def _for(self, node: Node) -> None:
        children = node.children
        end = next((index for index, child in enumerate(children) if child.type in (";", "do_group")), len(children))
        words = self._words(children[:end])
        if len(words) < 2 or words[0].value != "for":
            self.distrust(text_of(node))
        elif doubt := hazards.of_variable(words[1].value):
            self.doubts.append(doubt)
        else:
            self.loop_values += [f"{words[1].value}={word.value}" for word in words[3:]] or [words[1].value]
        self._check_gap(children[end - 1].end_byte, children[min(end, len(children) - 1)].start_byte)
        self._sequence(children[end:])

    def _case(self, node: Node) -> None:
        children = node.children
        if len(self._words(children[:3])) != 3 or children[2].type != "in":
            self.distrust(text_of(node))
        self._sequence(children[2:])

    def _case_item(self, node: Node) -> None:
        children = node.children
        end = next((index for index, child in enumerate(children) if child.type == ")"), 0)
        for left, right in pairwise(children[: end + 1]):
            self._check_same_line(left, right)
        for pattern in children[:end]:
            if pattern.type not in ("(", "|") and self._words([pattern]) in ([], [Word("esac")]):
                self.distrust(text_of(node))
        self._sequence(children[end:])

    def _simple(self, nodes: Sequence[Node]) -> None:
        command = SimpleCommand()
        self.commands.append(command)
        self._latest = [command]
        run: list[Node] = []
        for index, node in enumerate(nodes):
            if index:
                self._check_same_line(nodes[index - 1], node)
            if node.type in _REDIRECTS:
                self._add_words(run)
                self._redirect(node)
                run = []
            else:
                run.append(node)
        self._add_words(run)

    def _check_same_line(self, left: Node, right: Node) -> None:
        gap = self.between(left.end_byte, right.start_byte)
        blanks = gap.replace("\\\n", "")
        # In `{name}>file` and `2>file` the word belongs to the redirection.
        joined = right.type in _REDIRECTS and not blanks and re.search(r"\}\Z|\s\d+\Z", text_of(left)[-20:])
        if blanks.strip(" \t") or (gap and not blanks) or joined:
            self.distrust(text_of(left)[-20:] + gap + text_of(right))

    def _add_words(self, nodes: Sequence[Node]) -> None:
        self._add(split_words(self, nodes))

    def _add(self, words: Sequence[Sequence[Node]]) -> None:
        command = self._latest[-1]
        for pieces in words:
            written, word = self.between(pieces[0].start_byte, pieces[-1].end_byte), read_word(self, pieces)
            command.written.append(written)
            if not command.words and quoting.ASSIGNMENT.match(written):
                command.assignments.append(word.value)
            else:
                command.words.append(word)

    def _redirected(self, node: Node) -> None:
        children = node.children
        if children[0].type in _REDIRECTS:
            self._simple(children)
            return
        self.visit(children[0])
        if not self._latest:
            self._simple(())
        for index, child in enumerate(children[1:]):
            if re.fullmatch(r" +- +", self.between(children[index].end_byte, child.start_byte)):
                self._latest[-1].written.append("-")  # the parser drops that of `python - <<EOF`
                self._latest[-1].words.append(Word("-"))
            else:
                self._check_same_line(children[index], child)
            self._redirect(child)

    def _redirect(self, node: Node) -> None:
        children = [child for child in node.children if child.type != "file_descriptor"]
        descriptor = self.between(node.start_byte, children[0].start_byte) if children else ""
        if node.type not in _REDIRECTS or not children or not re.fullmatch(r"\d?", descriptor):
            self.distrust(text_of(node))
        elif node.type == "heredoc_redirect":
            self._document(node, children)
        else:
            operator, *rest = children
            if rest:
                self._check_same_line(operator, rest[0])
            words = split_words(self, rest)
            target = read_word(self, words.pop(0)) if words and not operator.type.endswith("-") else None
            if target and _is_file(operator.type, target):
                for command in self._latest:
                    if operator.type == "<":
                        command.inputs.append(target)
                    else:
                        command.writes = True
            self._add(words)  # the parser files the `b` of `a >f b` under the redirection

    def _document(self, node: Node, children: Sequence[Node]) -> None:
        head = [child for child in children if child.type not in ("heredoc_body", "heredoc_end")]
        delimiter = _DELIMITER.fullmatch(text_of(head[1])) if len(head) > 1 else None
        if not delimiter or len(children) - len(head) != 2:
            self.distrust(text_of(node))
            return
        self._check_same_line(head[0], head[1])
        rest = head[2:]
        while rest and rest[0].type in _REDIRECTS:
            self._redirect(rest.pop(0))
        for index in range(2, len(head)):
            self._check_same_line(head[index - 1], head[index])
        self._sequence(rest)

        # The parser ends a document at a line that only starts with the delimiter, or has it indented.
        name, indent = delimiter[2] or delimiter[4], "\t" if head[0].type == "<<-" else ""
        first, *lines = self.between(head[-1].end_byte, node.end_byte).split("\n")
        ends = [index for index, line in enumerate(lines) if line.lstrip(indent).startswith(name)]
        is_whole = ends == [len(lines) - 1] and lines[-1].lstrip(indent) == name
        is_whole &= self.between(node.end_byte, node.end_byte + 1) in ("", "\n")
        opening = self.between(node.start_byte, head[-1].end_byte)
        if not is_whole or first.strip(" \t") or "\n" in opening or "<<" in opening[opening.find("<<") + 2 :]:
            self.distrust(text_of(node))
        elif not (delimiter[1] or delimiter[3]):
            if any(line.endswith("\\") for line in lines):  # joined lines could spell the delimiter
                self.distrust(text_of(node))
            read_expanded(self, children[-2], (head[-1].end_byte, children[-1].start_byte), quoting.IN_DOCUMENT)

    _readers: ClassVar[Mapping[str, Callable[["BashLine", Node], None]]] = {
        "redirected_statement": _redirected,
        "for_statement": _for,
        "case_statement": _case,
        "case_item": _case_item,
        **dict.fromkeys(SUBSTITUTIONS, _substitution),
    }


def _flattened(node: Node) -> list[Node]:
    """`a && b && c` nests one level for each command, which should not count as depth."""
    tail: list[Node] = []
    while node.type == "list" and node.children[0].type == "list":
        tail.extend(reversed(node.children[1:]))
        node = node.children[0]
    return [*node.children, *reversed(tail)]


def _is_double_brackets(node: Node) -> bool:
    """The parser also takes `[[a`, and can run on past the first `]]`."""
    return node.type == "test_command" and text_of(node).startswith("[[ ") and text_of(node).count("]]") == 1


def _is_file(operator: str, target: Word) -> bool:
    is_descriptor = operator in (">&", "<&") and re.fullmatch(r"[0-9]+|-", target.value)
    return operator != "<<<" and not is_descriptor and target.value not in _NOT_FILES
