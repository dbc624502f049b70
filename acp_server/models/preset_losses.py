"""What faults in settings took from `modelConfigs`. A lost entry may have kept requests away from Gemini. Pure."""

from collections.abc import Iterator, Mapping, Sequence

from acp_server.values import value_type

ALIAS_KEYS = ("modelConfigs.aliases", "modelConfigs.customAliases")
OVERRIDE_KEYS = ("modelConfigs.overrides", "modelConfigs.customOverrides")


@value_type
class Losses:
    aliases: frozenset[str] = frozenset()
    destinations: frozenset[str] = frozenset()  # the models that lost overrides named
    are_unknown: bool = False  # so any name may have been an alias


def losses(faulty: Mapping[str, Sequence[object]], *, whole_file: bool = False) -> Losses:
    """`faulty` has what was left out, by key and as it was written."""
    aliases = [piece for key in ALIAS_KEYS if key in faulty for piece in faulty[key] or [None]]
    overrides = [piece for key in OVERRIDE_KEYS for piece in faulty.get(key, ())]
    return Losses(
        frozenset(name for piece in aliases if isinstance(piece, dict) for name in piece),
        frozenset(_destinations(overrides)),
        whole_file or "modelConfigs" in faulty or not all(isinstance(piece, dict) for piece in aliases),
    )


def _destinations(pieces: Sequence[object]) -> Iterator[str]:
    for piece in pieces:
        for override in piece if isinstance(piece, list) else [piece]:
            match override:
                case {"modelConfig": {"model": str(model)}}:
                    yield model.strip()
