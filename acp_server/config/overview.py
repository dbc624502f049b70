"""What `/settings` and `acp-server config` show."""

from acp_server.base.redaction import REDACTED
from acp_server.base.values import value_type
from acp_server.config.configuration import Configuration
from acp_server.config.keys import KEYS
from acp_server.config.layers import Value
from acp_server.config.masking import shown


@value_type
class Row:
    name: str
    value: str
    source: str


def rows(configuration: Configuration, part: str = "") -> list[Row]:
    """Settings that a layer sets, then variables from `.env` files, then defaults: those whose name holds `part`."""
    snapshot, env = configuration.snapshot, dict(configuration.env)

    def row(key: str, value: Value) -> Row:
        secret = key == "telemetry.otlpHeaders" and value.value
        return Row(
            key, shown(dict.fromkeys(secret, REDACTED) if secret else value.value, env), ", ".join(value.sources)
        )

    origins = {name: str(file.path) for file in snapshot.env_files for name in file.variables}
    found = [
        *(row(key, snapshot.values[key]) for key in KEYS if key in snapshot.values),
        *(Row(f"${name}", REDACTED, origin) for name, origin in origins.items()),
        *(row(key, Value(KEYS[key].field.default, ("default",))) for key in KEYS if key not in snapshot.values),
    ]
    return [row for row in found if part.lower() in row.name.lower()]


def trust_summary(configuration: Configuration) -> str:
    trust = configuration.snapshot.trust
    if not trust.source:
        return f"{configuration.project} is not trusted yet."
    summary = f"{configuration.project} is {'trusted' if trust.trusted else 'not trusted'}, by {trust.source}."
    if trust.trusted and trust.policies_changed:
        summary += " Its policies have changed, and their allow rules wait for you to accept them."
    return summary
