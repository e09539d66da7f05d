"""JSON-RPC over pipes, on plain dicts, for the gateway's stdio and for child servers."""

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
