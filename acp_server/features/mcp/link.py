"""One server through its life: connecting, ready, failed. It needs no plug-in or session round it.

link = ServerLink(Spec("browser", config), McpContext(root, env))
tasks.start_soon(link.run)
await link.settled.wait()  # then `link.tools`, or else `link.fault`
link.stop()
"""

import importlib
import logging
import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

import anyio

from acp_server.agent.tool import Tool
from acp_server.base.environment import VariableFilter, command_environment
from acp_server.base.proxy_secrets import proxy_secrets
from acp_server.config.sections.mcp import McpServer
from acp_server.features.mcp.context import McpContext
from acp_server.features.mcp.servers import STORED_SECRET, ServerError, Spec
from acp_server.models.headers import secrets_in

if TYPE_CHECKING:
    from acp_server.features.mcp.connection import Connection

log = logging.getLogger(__name__)


class ServerLink:
    def __init__(self, spec: Spec, context: McpContext, changed: Callable[[], None] = lambda: None) -> None:
        """`changed` is called when the server becomes ready, fails, or changes what it offers."""
        self.spec = spec
        self.config = spec.config  # with its stored secrets, once it has been started
        self.connection: Connection | None = None  # while it is ready
        self.fault = ""
        self.was_ready = False
        self.settled = anyio.Event()
        self._context, self._changed = context, changed
        self._life = anyio.CancelScope()
        self._ended = anyio.Event()
        # Now, since a request to the model does not wait for a server that is slow or off.
        context.redactor.learn(*(each for each in _secrets_of(spec.config) if not STORED_SECRET.search(each or "")))

    @property
    def tools(self) -> Sequence[Tool]:
        return self.connection.tools if self.connection else ()

    @property
    def state(self) -> str:
        if self.spec.off:
            return f"off: {self.spec.off}"
        return f"failed: {self.fault}" if self.fault else "ready" if self.connection else "connecting"

    async def run(self, after: "ServerLink | None" = None) -> None:
        """Run until `stop`, a cancel or a fault. Wait first for `after`, whose server may hold a port or lock."""
        try:
            if after:
                await after._ended.wait()
            with self._life:
                if not self.spec.off:
                    await self._serve()
        except ServerError as error:
            self.fault = self._context.redactor.hide(str(error))
        except Exception as error:  # one server must not end the session
            log.exception("The MCP server %s failed", self.spec.name)
            self.fault = f"an internal error ({type(error).__name__})"
        finally:
            self.connection = None
            self.settled.set()
            self._ended.set()
        self._changed()

    def stop(self) -> None:
        self._life.cancel()

    async def _serve(self) -> None:
        if self.spec.fault:
            raise ServerError(self.spec.fault)
        if STORED_SECRET.search(str(self.config.model_dump(warnings=False))):
            await self._fetch_secrets()
        await import_client()
        from acp_server.features.mcp.connection import Connection

        await Connection(replace(self.spec, config=self.config), self._context).serve(self._listed)

    async def _fetch_secrets(self) -> None:
        from acp_server.features.mcp.entry_secrets import with_secrets

        self.config, values = await anyio.to_thread.run_sync(
            with_secrets, self.spec.name, self.config, self._context.root, abandon_on_cancel=True
        )
        self._context.redactor.learn(*values, *_secrets_of(self.config))

    def _listed(self, connection: "Connection") -> None:
        self.connection, self.was_ready = connection, True
        self.settled.set()
        self._changed()


async def import_client() -> None:
    await anyio.to_thread.run_sync(importlib.import_module, f"{__package__}.connection", abandon_on_cancel=True)


def _secrets_of(config: McpServer) -> list[str | None]:
    """Headers are judged as variables too, since a variable's value can be known for a secret by its shape."""
    variables = [*_secret_variables(config.env), *_secret_variables(config.headers)]
    for_tokens = [config.oauth.client_secret, config.oauth.private_key]
    if provider := config.oauth.identity_provider:
        for_tokens += [provider.id_token, provider.client_secret]
    return [*variables, *proxy_secrets(config.env), *secrets_in(config.headers.items()), *for_tokens]


def _secret_variables(given: Mapping[str, str]) -> list[str]:
    values = {name.replace("-", "_"): value.strip() for name, value in given.items()}
    harmless = command_environment(values, VariableFilter())
    secrets = [value for name, value in values.items() if name not in harmless and not os.path.isabs(value)]
    return [secret.removeprefix("Bearer ").removeprefix("Basic ") for secret in secrets]
