"""Seeded edits of real code, which break it or are harmless by the way they are made. No language server has a say."""

import re
from collections import Counter
from dataclasses import dataclass

BREAKING = ("new parameter", "renamed definition", "unsaved caller", "misspelt call", "lost bracket")
HARMLESS = ("comment", "new function", "renamed everywhere", "optional parameter", "comment beside unsaved text")
_SKIPPED = {"node_modules", ".venv", "dist", "build", "testdata", "vendor"}


@dataclass(frozen=True)
class Language:
    name: str
    suffixes: tuple
    servers: tuple
    definition: str  # of a function that other files can call, as far as its first parameter
    parameter: str
    comment: str
    function: str
    unknown_name: str  # a file that only a language server finds fault with
    optional: str = ""


LANGUAGES = [
    Language(
        "Python", (".py",), ("ty", "basedpyright", "pyright"), r"(?<=\n\n\n)def (\w+)\(", "added: int, ", "# A remark.",
        "def added_function() -> int:\n    return 1\n", "print(unknown_name)\n", "added: int = 0",
    ),
    Language(
        "TypeScript", (".ts", ".tsx"), ("tsc", "typescript-language-server"),
        r"^export (?:function |const )(\w+)(?: = )?\(", "added: symbol, ", "// A remark.",
        "export function addedFunction(): number {\n  return 1;\n}\n", "export const a = unknownName;\n", "_added = 0",
    ),
    Language(
        "Go", (".go",), ("gopls",), r"^func (\w+)\(", "added chan int, ", "// A remark.",
        "func AddedFunction() int {\n\treturn 1\n}\n", "package other\n\nvar A = unknownName\n",
    ),
    Language(
        "C", (".c", ".h"), ("clangd",), r"^(?!typedef|static)\w[\w *]*[ *](\w+) ?\((?=[^;{]*\);)(?!void\))",
        "int added, ", "/* A remark. */", "int added_function (void);\n", "int a = unknown_name;\n",
    ),
]  # fmt: skip


@dataclass(frozen=True)
class Function:
    name: str
    file: str
    head: str  # the text of its definition, as far as its first parameter
    callers: tuple
    mentioned_in: tuple


@dataclass(frozen=True)
class Mutation:
    kind: str
    name: str
    edits: list  # each a file, an old text and a new one
    breaks: str = ""  # the file that must be named, if it is one in particular
    unsaved: str = ""  # a caller whose calls are only in the editor


class Code:
    def __init__(self, root):
        files = [path for path in sorted(root.rglob("*")) if _SKIPPED.isdisjoint(path.relative_to(root).parts)]
        self.language = max(LANGUAGES, key=lambda it: sum(path.suffix in it.suffixes for path in files))
        ours = (path for path in files if path.suffix in self.language.suffixes and path.is_file())
        self.texts = {str(path.relative_to(root)): path.read_text(errors="replace") for path in ours}
        self.functions = list(self._functions())
        self._used = set()

    def mutation(self, kind, chance):
        for function in chance.sample(self.functions, len(self.functions)):
            if (kind, function) not in self._used and (mutation := self._mutated(kind, function, chance)):
                self._used.add((kind, function))
                return mutation
        return self.mutation("comment" if kind in HARMLESS else "new parameter", chance)

    def _functions(self):
        """Those that are defined once, and called from another file."""
        pattern = re.compile(self.language.definition, re.MULTILINE)
        found = [(match, name) for name, text in self.texts.items() for match in pattern.finditer(text)]
        counts = Counter(match[1] for match, _ in found)
        for match, file in found:
            name = match[1]
            if counts[name] == 1 and len(name) > 5 and self.texts[file].count(match[0]) == 1:
                mentions = tuple(other for other, text in self.texts.items() if name in text)
                if callers := tuple(other for other in mentions if other != file and self._call(name, other)):
                    yield Function(name, file, match[0], callers, mentions)

    def _call(self, name, file):
        """An indented line of code that calls it, and that the file has once."""
        text = self.texts[file]
        qualifier = r"(?:\w+\.)?" if self.language.name == "Go" else ""
        lines = re.findall(rf"^[ \t]+(?:\w[^\"'`#/\n]*[ (])?{qualifier}{name}\(.*", text, re.MULTILINE)
        return next((line for line in lines if text.count(line) == 1 and not re.match(r"\s*(async )?def ", line)), None)

    def _mutated(self, kind, function, chance):
        name, file, head, language = function.name, function.file, function.head, self.language
        caller = chance.choice(function.callers)
        call, text = self._call(name, caller), self.texts[file]
        with_parameter = [(file, head, head + language.parameter)]
        with_comment = [(file, head, f"{language.comment}\n{head}")]
        signature = re.search(rf"{re.escape(head)}[^()\n*.]*(?=\))", text)
        is_distinct = not any(re.search(rf"[\w/-]{name}|{name}[\w'\"]", self.texts[it]) for it in function.mentioned_in)
        edits = {
            "new parameter": with_parameter,
            "unsaved caller": with_parameter,
            "renamed definition": [(file, head, head.replace(name, f"{name}2"))],
            "misspelt call": [(caller, call, call.replace(f"{name}(", f"{name[:-1]}Q("))],
            "lost bracket": [(caller, call, call.replace(f"{name}(", f"{name}((", 1))],
            "comment": with_comment,
            "comment beside unsaved text": with_comment,
            "new function": [(file, head, f"{language.function}\n{head}")],
            "renamed everywhere": is_distinct and [(it, name, f"{name}2") for it in function.mentioned_in],
            "optional parameter": language.optional
            and signature
            and [(file, signature[0], f"{signature[0]}{', ' * (signature[0] != head)}{language.optional}")],
        }[kind]
        unsaved = caller if "unsaved" in kind else ""
        return edits and Mutation(kind, name, edits, unsaved if kind in BREAKING else "", unsaved)
