"""Sorts sentences by what they say, for `lint` and `check`.

Each head is a logistic regression on a sentence's words and on its vector from the default search
encoder. It has a second set of weights for words alone, which serves where that encoder is off or
absent. `training/classifier.py` fits them, and every cutoff that depends on them.
"""

import logging
import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, cached_property, lru_cache
from itertools import compress, pairwise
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


@dataclass(frozen=True, slots=True)
class Reading:
    chance: dict[str, float]
    likely: frozenset[str]
    sure: frozenset[str]
    """The labels past their cutoffs, which cross-validation set for a good and a high precision."""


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

    def vectors(self, texts: Sequence[str]) -> list[Floats]:
        """None without the encoder. Many at once are read from the store or made in parallel."""
        if not texts or not self.encoder:
            return []
        if new := [text for text in dict.fromkeys(texts) if text not in self._vectors]:
            from toolsift.search.vectors import Vectors

            passages = [((1.0, text[:MAX_CHARACTERS]),) for text in new]
            rows = Vectors(self.encoder, self._store).matrix(passages)
            self._vectors.update(zip(new, rows, strict=True))
        return [self._vectors[text] for text in texts]

    def unrelated(self, name: str, text: str) -> bool:
        """Whether the text is further from the name than all but a few fitting ones are."""
        vectors = self.vectors([name, text])
        return bool(vectors and vectors[0] @ vectors[1] < _weights()["unrelated"])

    def read(self, head: str, features: Sequence[str], text: str | None = None) -> Reading:
        """By `features` alone, unless the `text` that they are of is given too."""
        weights, (rows, labels) = _weights(), _names(head)
        vector = self.vectors([] if text is None else [text])
        kind = f"{head}.{'words' if vector else 'alone'}"
        scores = weights[kind][sorted({rows[each] for each in features if each in rows})].sum(0)
        if vector:
            scores += vector[0] @ weights[f"{head}.vector"]
        # A head may answer several questions, each with its own group of labels.
        odds, groups = np.exp(scores.astype(float)), weights[f"{head}.groups"]
        chances = odds / np.bincount(groups, odds)[groups]
        past = (frozenset(compress(labels, row)) for row in chances >= weights[f"{kind}.cutoffs"])
        return Reading(dict(zip(labels, chances.tolist(), strict=True)), *past)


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
def _names(head: str) -> tuple[dict[str, int], list[str]]:
    """The row of each feature, and the label of each column."""
    features = _weights()[f"{head}.features"].tobytes().decode().split("\n")
    return {name: row for row, name in enumerate(features)}, _weights()[f"{head}.labels"].tolist()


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


@lru_cache(maxsize=16_384)
def normal(word: str) -> str:
    if word[0].isdigit():
        return "0"
    if "_" in word.strip("_") or re.match("[a-z]+[A-Z]", word):
        return "a_b"
    return "a.b" if "." in word else fold(word)


@lru_cache(maxsize=16_384)
def shape(word: str) -> str:
    """A word of grammar as it is, and any other by its ending."""
    grammar = any(word in kinds["function"] for kinds in word_kinds().values())
    if grammar or not word.replace("-", "").isalpha():
        return word
    return "-" + next((end for end in ("ed", "ing", "ly", "s") if word.endswith(end)), "")
