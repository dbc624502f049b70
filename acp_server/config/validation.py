"""Pydantic for data that comes from outside, and its errors as sentences."""

from pydantic import BaseModel, ConfigDict, ValidationError
from pydantic.alias_generators import to_camel


class CamelModel(BaseModel):
    """A model with camelCase keys and snake_case fields. Built on first use, so importing one costs nothing."""

    model_config = ConfigDict(alias_generator=to_camel, validate_by_name=True, frozen=True, defer_build=True)


def explain(error: ValidationError) -> str:
    """Each fault with its place. Values are left out, since they can be huge or secret."""
    faults = []
    for fault in error.errors(include_url=False, include_input=False)[:5]:
        place = ".".join(map(str, fault["loc"]))
        reason = fault["msg"].removeprefix("Value error, ").rstrip(".")
        faults.append(f"{place}: {reason}" if place else reason)
    return "; ".join(faults)
