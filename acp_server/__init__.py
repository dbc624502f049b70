"""A coding agent for ACP editors. Every module but `sdk` is internal; see docs/architecture.md."""

NAME = "acp-server"
VERSION = "0.1.0"
