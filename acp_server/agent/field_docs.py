"""The docstrings under a class's fields, which Python keeps only in the source.

Pydantic can read them too, but does so as each class is defined, by a search through every loaded module: that was a
tenth of the time to open a session.
"""

import ast
import inspect
import itertools
import re
import sys


def field_docs(cls: type) -> dict[str, str]:
    """By field name. Only a class at the top level of a module's file has any."""
    docs = {}
    for pair in itertools.pairwise(_body(cls)):
        match pair:
            case ast.AnnAssign(ast.Name(name)), ast.Expr(ast.Constant(str(text))):
                docs[name] = inspect.cleandoc(text)
    return docs


def _body(cls: type) -> list[ast.stmt]:
    try:
        source = inspect.getsource(sys.modules[cls.__module__])
    except (KeyError, OSError, TypeError):
        return []
    # Up to the next statement at the margin, since parsing whole modules would delay the first request.
    _, opening, rest = f"\n{source}".partition(f"\nclass {cls.__qualname__}(")
    match _parse(opening + re.split(r"\n[\w@]", rest, maxsplit=1)[0]).body:
        case [ast.ClassDef(body=body)]:
            return body
    return []


def _parse(source: str) -> ast.Module:
    try:
        return ast.parse(source)
    except SystemError:  # Python 3.11.7 fails if another thread parses meanwhile, as the import of mcp does
        return ast.parse(source)
