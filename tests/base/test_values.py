import dataclasses

from acp_server.base.values import value_type


def define(decorator):
    @decorator
    class Point:
        x: int
        secret: str = dataclasses.field(default="", repr=False, compare=False)
        tags: dict = dataclasses.field(default_factory=dict, hash=False)

    @decorator
    class Other(Point):
        pass

    return [Point(1), Point(1, "hidden"), Point(2), Point(1, tags={"a": 1}), Other(1), (1, "", {})]


def test_a_value_compares_hashes_and_prints_as_a_frozen_dataclass_does():
    def behaviour(values):
        return (
            [a == b for a in values for b in values],
            [hash(a) == hash(b) for a in values[:4] for b in values[:4]],
            [(repr(value), repr(dataclasses.replace(value, x=7))) for value in values[:-1]],
        )

    assert behaviour(define(value_type)) == behaviour(define(dataclasses.dataclass(frozen=True)))
