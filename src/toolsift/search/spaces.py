"""Builds a catalog's dense space from cached or fresh vectors."""

from collections.abc import Iterable

import numpy as np

from toolsift.catalog import Catalog
from toolsift.search import lexicon
from toolsift.search.database import tools_in_database
from toolsift.search.dense import Space, ToolVectors, Topics, in_memory
from toolsift.search.documents import Passages, passages_of, server_passages
from toolsift.search.models.embedder import Floats, unit
from toolsift.search.vectors import Vectors

_CROWDED = 0.6
"""The length of the mean of unrelated texts' vectors, above which a model is re-centred."""


def build_space(catalog: Catalog, vectors: Vectors, *, max_in_memory: int) -> Space:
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
    tools = tools or in_memory(_centred(vectors.matrix(passages), centre))

    position = {name: place for place, name in enumerate(catalog.servers)}
    servers = vectors.matrix([server_passages(server) for server in catalog.servers.values()])
    return Space(
        vectors.embedder,
        query_centre,
        tools,
        _centred(servers, centre),
        np.array([position[tool.server] for tool in catalog], np.intp),
        anchors[: len(small_talk)],
        anchors[len(small_talk) :],
        _topics(vectors, query_centre, centre),
    )


def _topics(vectors: Vectors, query_centre: Floats, centre: Floats) -> Topics:
    topics = lexicon.entries("topics", "topics.txt")
    things = _single(f"{field}: {text}" for field, text in topics)
    fields = _centred(vectors.matrix(_single(field for field, _ in topics)), centre)
    return Topics(
        _centred(vectors.matrix(things, query=True), query_centre), fields - fields.mean(axis=0)
    )


def _single(texts: Iterable[str]) -> list[Passages]:
    return [((1.0, text),) for text in texts]


def _centred(matrix: Floats, centre: Floats) -> Floats:
    return unit(matrix - centre) if centre.any() else matrix
