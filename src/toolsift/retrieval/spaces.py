"""Builds a catalog's dense space from cached or fresh vectors."""

from collections.abc import Callable, Iterable

import numpy as np

from toolsift.catalog import Catalog
from toolsift.retrieval import lexicon
from toolsift.retrieval.database import tools_in_database
from toolsift.retrieval.dense import Matrix, Space, ToolVectors
from toolsift.retrieval.documents import (
    MAX_KEYWORDS,
    Passages,
    keywords_of,
    passages_of,
    server_passages,
)
from toolsift.retrieval.models.embedder import Floats, unit
from toolsift.retrieval.vectors import Vectors

_CROWDED = 0.6
"""The length of the mean of unrelated texts' vectors, above which a model is re-centred."""

_IN_DOUBT = 50
"""The mean of a few vectors is not to be trusted, so it is taken with this many zeros."""

_SAMPLED_TOOLS = 2000


def build_space(
    catalog: Catalog, rarity: Callable[[str], float], vectors: Vectors, *, max_in_memory: int
) -> Space:
    passages = [passages_of(tool) for tool in catalog]
    small_talk, knowledge = lexicon.lines("small talk"), lexicon.lines("general knowledge")
    anchors = vectors.matrix(_single(small_talk + knowledge), query=True)
    query_centre = centre = np.zeros_like(anchors[0])
    # The weights assume that unrelated texts score near 0. With E5, for one, they score 0.8.
    if np.linalg.norm(anchors.mean(axis=0)) > _CROWDED:
        query_centre = anchors.mean(axis=0)
        centre = vectors.matrix(_single(small_talk + knowledge)).mean(axis=0)
    anchors = unit(anchors - query_centre)

    tools: ToolVectors | None = None
    if len(catalog) > max_in_memory:
        tools = tools_in_database(catalog, passages, vectors, centre)
    tools = tools or Matrix(_centred(vectors.matrix(passages), centre))

    position = {name: place for place, name in enumerate(catalog.servers)}
    servers = vectors.matrix([server_passages(server) for server in catalog.servers.values()])
    words: dict[str, int] = {}
    keywords_of_tools = np.zeros((len(catalog), MAX_KEYWORDS), np.int32)
    for row, tool in enumerate(catalog):
        ids = [words.setdefault(word, len(words) + 1) for word in keywords_of(tool)]
        keywords_of_tools[row, : len(ids)] = ids
    return Space(
        vectors.embedder,
        query_centre,
        tools,
        _typical(tools, len(catalog)),
        _centred(servers, centre),
        np.array([position[tool.server] for tool in catalog], np.intp),
        _keyword_vectors(list(words), rarity, vectors, centre),
        keywords_of_tools,
        anchors[: len(small_talk)],
        anchors[len(small_talk) :],
    )


def _single(texts: Iterable[str]) -> list[Passages]:
    return [((1.0, text),) for text in texts]


def _centred(matrix: Floats, centre: Floats) -> Floats:
    return unit(matrix - centre) if centre.any() else matrix


def _typical(tools: ToolVectors, count: int) -> Floats:
    sample = tools.of(np.arange(0, count, 1 + count // _SAMPLED_TOOLS))
    typical: Floats = sample.sum(axis=0) / (len(sample) + _IN_DOUBT)
    return typical


def _keyword_vectors(
    words: list[str], rarity: Callable[[str], float], vectors: Vectors, centre: Floats
) -> Floats:
    padded = np.zeros((len(words) + 1, len(centre)), np.float32)
    if words:
        found = _centred(vectors.matrix(_single(words)), centre)
        # Lone words all look somewhat alike.
        found -= found.sum(axis=0) / (len(words) + _IN_DOUBT)
        padded[1:] = unit(found) * np.array([[rarity(word)] for word in words], np.float32)
    return padded
