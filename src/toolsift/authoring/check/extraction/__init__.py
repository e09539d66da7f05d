"""Extracts the prerequisites that a server states, in English prose or in structured data.

The hard part is whose words they are. A reply may speak for the server ("save a plan first"), or
carry somebody's document that happens to say "requires". `Voice` is that judgement, and the less
a text is the server's own, the more a statement in it must bear on the workflow.
"""

from toolsift.authoring.check.extraction.mention import Context, Mention
from toolsift.authoring.check.extraction.reply import in_description, in_instructions, in_result

__all__ = ["Context", "Mention", "in_description", "in_instructions", "in_result"]
