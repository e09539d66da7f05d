"""MCP's messages and framing on plain dicts, for hosts and upstream servers alike."""

from toolsift.protocol.dispatcher import Dispatcher, Incoming
from toolsift.protocol.messages import ConnectionClosed, RequestTimeout, UnreadableReply
from toolsift.protocol.pipes import claim_stdio, connect

__all__ = [
    "ConnectionClosed",
    "Dispatcher",
    "Incoming",
    "RequestTimeout",
    "UnreadableReply",
    "claim_stdio",
    "connect",
]
