"""The docstrings under a class's fields, which Python keeps only in the source.

Pydantic can read them too, but does so as each class is defined, by a search through every loaded module: that was a
tenth of the time to open a session.
"""

import ast
import functools
import inspect
import itertools
import sys


def field_docs(cls: type) -> dict[str, str]:
    """By field name. Only a class at the top level of its module has any."""
    return _docs_by_class(cls.__module__).get(cls.__qualname__, {})


@functools.cache
def _docs_by_class(module: str) -> dict[str, dict[str, str]]:
    try:
        tree = ast.parse(inspect.getsource(sys.modules[module]))
    except (KeyError, OSError, TypeError):  # it was not loaded from a file
        return {}
    return {node.name: _docs_in(node) for node in tree.body if isinstance(node, ast.ClassDef)}


def _docs_in(node: ast.ClassDef) -> dict[str, str]:
    docs = {}
    for pair in itertools.pairwise(node.body):
        match pair:
            case ast.AnnAssign(ast.Name(name)), ast.Expr(ast.Constant(str(text))):
                docs[name] = inspect.cleandoc(text)
    return docs
