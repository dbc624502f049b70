"""The draft of ACP v2: only what differs from v1."""
