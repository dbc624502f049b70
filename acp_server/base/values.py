"""`@value_type`: a frozen dataclass that is quick to define. About 200 are defined before the first request.

`@dataclass(frozen=True)` compiles six methods for each class. Here only `__init__` is compiled, the others are shared,
and it is the type checker that refuses an assignment.
"""

import dataclasses
from operator import attrgetter
from typing import Any, TypeVar, dataclass_transform

_T = TypeVar("_T")


@dataclass_transform(frozen_default=True, field_specifiers=(dataclasses.field,))
def value_type(cls: type[_T]) -> type[_T]:
    doc = cls.__doc__
    cls.__doc__ = doc or cls.__name__  # or else one is made from the signature, which is as slow as a method
    dataclasses.dataclass(cls, eq=False, repr=False)
    fields = dataclasses.fields(cls)  # type: ignore[arg-type]
    compared = attrgetter("__class__", *(field.name for field in fields if field.compare))
    hashed = attrgetter("__class__", *(field.name for field in fields if field.compare and field.hash is not False))

    def equals(self: Any, other: Any) -> Any:
        return compared(self) == compared(other) if type(other) is type(self) else NotImplemented

    members = {"__doc__": doc, "__eq__": equals, "__hash__": lambda self: hash(hashed(self)), "__repr__": _repr}
    for name, member in members.items():
        setattr(cls, name, member)
    return cls


def _repr(self: Any) -> str:
    shown = (f"{field.name}={getattr(self, field.name)!r}" for field in dataclasses.fields(self) if field.repr)
    return f"{type(self).__qualname__}({', '.join(shown)})"
