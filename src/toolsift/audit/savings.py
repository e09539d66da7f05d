"""What a result would have cost whole."""

from toolsift.jsonvalue import compact
from toolsift.result import Result
from toolsift.tokens import estimate_tokens

_SAMPLE_CHARACTERS = 20_000


def result_tokens(result: Result) -> int:
    """An estimate from a sample, as the result may run to many megabytes."""
    text = result.text or compact(result.raw.get("structuredContent"))
    sample = text[:_SAMPLE_CHARACTERS]
    return estimate_tokens(sample) * len(text) // len(sample)
