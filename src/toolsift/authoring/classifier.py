"""Sorts sentences by what they say, for `lint` and `check`.

Each head is a logistic regression on a sentence's words and on its vector from the default search
encoder. It has a second set of weights for words alone, which serves where that encoder is off or
absent. `training/classifier.py` fits them all.
"""

import logging
import re
from collections.abc import Sequence
from functools import cache, cached_property
from itertools import pairwise
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from toolsift.base.errors import ModelError
from toolsift.config.sections.toolbox import SearchSettings
from toolsift.search.models.choice import chosen, load_embedder
from toolsift.search.models.embedder import Embedder, Floats
from toolsift.search.models.files import BUILT_IN
from toolsift.text.lexicon import word_kinds
from toolsift.text.words import fold

if TYPE_CHECKING:
    from toolsift.store.interface import Store

log = logging.getLogger("toolsift")

WEIGHTS = Path(__file__).with_name("classifier.npz")
MAX_CHARACTERS = 400
WORD = re.compile(r"\w+(?:[.'’/-]\w+)*|[:,;?!(]")

Chances = dict[str, float]
"""The probability of each of a head's labels."""


class Classifier:
    """Holds the vector of each text that it has seen. With no settings it reads words alone."""

    def __init__(self, settings: SearchSettings | None = None, store: "Store | None" = None):
        self._settings, self._store = settings, store
        self._vectors: dict[str, Floats] = {}

    @cached_property
    def encoder(self) -> Embedder | None:
        """Always the one that the weights fit, whatever model the user searches with."""
        model = chosen(self._settings).model if self._settings else None
        if model is None:
            return None
        try:
            # Whoever names a model has not asked for a download of another.
            encoder = default_encoder(fetch=model == BUILT_IN)
            if encoder.name != (fitted := str(_weights()["encoder"])):
                raise ModelError(f"the classifier fits {fitted}, not {encoder.name}")
        except ModelError as error:
            log.warning("Sentences are read by their words alone: %s.", error)
            return None
        return encoder

    def embed(self, texts: Sequence[str]) -> None:
        """Ahead of need, as many texts at once are read from the store or embedded in parallel."""
        new = [text for text in dict.fromkeys(texts) if text not in self._vectors]
        if new and self.encoder:
            from toolsift.search.vectors import Vectors

            passages = [((1.0, text[:MAX_CHARACTERS]),) for text in new]
            rows = Vectors(self.encoder, self._store).matrix(passages)
            self._vectors.update(zip(new, rows, strict=True))

    def vector(self, text: str) -> Floats | None:
        self.embed([text])
        return self._vectors.get(text)

    def chances(self, head: str, features: Sequence[str], text: str | None = None) -> Chances:
        """By `features` alone, unless the `text` that they are of is given too."""
        weights, rows = _weights(), _rows(head)
        present = sorted({rows[feature] for feature in features if feature in rows})
        if text is None or (vector := self.vector(text)) is None:
            scores = weights[f"{head}.alone"][present].sum(axis=0)
        else:
            scores = weights[f"{head}.words"][present].sum(axis=0)
            scores += vector @ weights[f"{head}.vector"]
        odds = np.exp(scores - scores.max())
        labels = weights[f"{head}.labels"].tolist()
        return dict(zip(labels, (odds / odds.sum()).tolist(), strict=True))


def default_encoder(*, fetch: bool = True) -> Embedder:
    def before_fetch() -> None:
        if not fetch:
            raise ModelError("the built-in model is not on this machine")

    return load_embedder(BUILT_IN, SearchSettings(model=BUILT_IN), before_fetch)


@cache
def _weights() -> dict[str, Any]:
    with np.load(WEIGHTS) as saved:
        arrays = dict(saved)
    return {k: v.astype(np.float32) if v.dtype == np.float16 else v for k, v in arrays.items()}


@cache
def _rows(head: str) -> dict[str, int]:
    names = _weights()[f"{head}.features"].tobytes().decode().split("\n")
    return {name: row for row, name in enumerate(names)}


def word_features(text: str) -> list[str]:
    """Its words and their pairs, and its grammar: runs of three with the content taken out."""
    said = ["^", *map(normal, WORD.findall(text[:MAX_CHARACTERS])), "$"]
    shapes = [shape(word) for word in said]
    return [
        *said,
        *(f"{word[:5]}~" for word in said if len(word) > 4),
        *map(" ".join, pairwise(said)),
        *map(" ".join, pairwise(shapes)),
        *map(" ".join, zip(shapes, shapes[1:], shapes[2:], strict=False)),
    ]


def normal(word: str) -> str:
    if word[0].isdigit():
        return "0"
    if "_" in word.strip("_") or re.match("[a-z]+[A-Z]", word):
        return "a_b"
    return "a.b" if "." in word else fold(word)


def shape(word: str) -> str:
    """A word of grammar as it is, and any other by its ending."""
    if word in _grammar() or not word.replace("-", "").isalpha():
        return word
    return "-" + next((end for end in ("ed", "ing", "ly", "s") if word.endswith(end)), "")


@cache
def _grammar() -> frozenset[str]:
    return frozenset(word for kinds in word_kinds().values() for word in kinds["function"])
