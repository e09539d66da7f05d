import pytest
from hypothesis import given
from hypothesis import strategies as st

from benchmarks.tokens import ORDINARY, samples
from tests.results.kit import count_tokens
from toolsift.base.tokens import estimate_tokens

SAMPLES = samples()


@pytest.mark.parametrize("kind", SAMPLES)
def test_it_errs_high_and_stays_close(kind):
    estimated = sum(map(estimate_tokens, SAMPLES[kind]))
    counted = sum(map(count_tokens, SAMPLES[kind]))
    assert 1 <= estimated / counted <= (1.15 if kind in ORDINARY else 1.9)


@given(st.text(st.characters() | st.characters(categories=["Cs"])))
def test_any_text_costs_something_and_at_most_its_bytes(text):
    assert bool(text) <= estimate_tokens(text) <= len(text.encode(errors="surrogatepass"))
