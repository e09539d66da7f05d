"""What a result would have cost whole."""

from toolsift.base.jsonvalue import compact
from toolsift.base.tokens import estimate_tokens
from toolsift.protocol.result import Result

_SAMPLE_CHARACTERS = 20_000


def result_tokens(result: Result) -> int:
    """An estimate from a sample, as the result may run to many megabytes."""
    text = result.text or compact(result.raw.get("structuredContent"))
    sample = text[:_SAMPLE_CHARACTERS]
    return estimate_tokens(sample) * len(text) // len(sample)
