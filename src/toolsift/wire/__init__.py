"""JSON-RPC over pipes, on plain dicts, for the gateway's stdio and for child servers."""

from toolsift.wire.dispatcher import Dispatcher, Incoming
from toolsift.wire.messages import ConnectionClosed, RequestTimeout, UnreadableReply
from toolsift.wire.pipes import claim_stdio, connect

__all__ = [
    "ConnectionClosed",
    "Dispatcher",
    "Incoming",
    "RequestTimeout",
    "UnreadableReply",
    "claim_stdio",
    "connect",
]
