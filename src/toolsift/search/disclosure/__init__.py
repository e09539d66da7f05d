"""Tools and a budget in, text for the model out."""

from toolsift.search.disclosure.listing import listed_definition, listing_tokens
from toolsift.search.disclosure.reply import call_tool_for, search_reply
from toolsift.search.disclosure.signature import signature
from toolsift.search.disclosure.stages import tool_text

__all__ = [
    "call_tool_for",
    "listed_definition",
    "listing_tokens",
    "search_reply",
    "signature",
    "tool_text",
]
