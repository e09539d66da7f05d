"""Tools and a budget in, text for the model out."""

from toolsift.disclosure.listing import listed_definition, listing_tokens
from toolsift.disclosure.reply import call_tool_for, search_reply
from toolsift.disclosure.signature import signature
from toolsift.disclosure.stages import tool_text

__all__ = [
    "call_tool_for",
    "listed_definition",
    "listing_tokens",
    "search_reply",
    "signature",
    "tool_text",
]
