"""The searches that toolsift is measured against. Each turns a query into ten names."""

import asyncio
from collections.abc import Callable, Sequence
from functools import cache

import numpy as np

from toolsift.authoring.evaluate.queries import Query
from toolsift.authoring.evaluate.retrieval import DEPTH, Ranking
from toolsift.catalog import Catalog
from toolsift.config.sections.toolbox import SearchSettings
from toolsift.search.lexical import Field, FieldBuilder
from toolsift.search.models.choice import chosen, load_embedder
from toolsift.search.models.embedder import Floats
from toolsift.search.models.files import ENGLISH
from toolsift.search.offline import build_index
from toolsift.search.vectors import Vectors
from toolsift.store.interface import Store
from toolsift.text.words import spaced, terms

Search = Callable[[str], list[str]]
Scorer = Callable[[str], Floats]


def fastmcp(catalog: Catalog, *, scoring_only: bool = False) -> Search:
    """FastMCP's own search. It hashes the catalog at each call, unless `scoring_only`."""
    from fastmcp.server.transforms.search.bm25 import BM25SearchTransform
    from fastmcp.tools.base import Tool

    tools = [
        Tool.model_construct(name=t.name, description=t.description, parameters=t.input_schema)
        for t in catalog
    ]
    transform, loop = BM25SearchTransform(max_results=DEPTH), asyncio.new_event_loop()

    def search(query: str) -> list[str]:
        return [tool.name for tool in loop.run_until_complete(transform._search(tools, query))]

    search("builds the index")
    if scoring_only:
        return lambda query: [tools[row].name for row in transform._index.query(query, DEPTH)]
    return search


def bm25_scorer(catalog: Catalog) -> Scorer:
    """Stemmed BM25 over server, name and description."""
    ids: dict[str, int] = {}
    built = FieldBuilder()
    for row, tool in enumerate(catalog):
        built.add(
            row, (ids.setdefault(t, len(ids)) for t in terms(f"{tool.name} {tool.description}"))
        )
    field, holders = Field(built, len(catalog), len(ids), b=0.75), np.bincount(built.terms)
    idf = np.log1p((len(catalog) - holders + 0.5) / (holders + 0.5))
    return lambda query: field.scores((ids[t], idf[ids[t]]) for t in terms(query) if t in ids)


def dense_scorer(catalog: Catalog, store: Store) -> Scorer:
    """MiniLM as it was published, with plain mean pooling, on server, name and description."""
    embedder = load_embedder(ENGLISH, chosen(SearchSettings()), lambda: None)
    texts = [((1.0, f"{spaced(tool.name)}: {tool.description}"),) for tool in catalog]
    matrix = Vectors(embedder, store).matrix(texts)
    return lambda query: matrix @ embedder.embed([query], query=False)[0]


def hybrid_scorer(dense: Scorer, bm25: Scorer) -> Scorer:
    def standardized(scores: Floats) -> Floats:
        return (scores - scores.mean()) / (scores.std() or 1)

    return lambda query: 0.8 * standardized(dense(query)) + 0.2 * standardized(bm25(query))


def by_score(catalog: Catalog, scorer: Scorer) -> Search:
    def search(query: str) -> list[str]:
        scores = scorer(query)
        best = np.argpartition(-scores, min(DEPTH, len(scores) - 1))[:DEPTH]
        return [catalog.tools[row].name for row in sorted(best, key=lambda r: (-scores[r], r))]

    return search


def toolsift(catalog: Catalog, store: Store | None, **settings: object) -> Search:
    index = build_index(catalog, SearchSettings.model_validate(settings), store)
    return lambda query: [hit.name for hit in index.search([query], limit=DEPTH)]


def peers(catalog: Catalog, store: Store) -> dict[str, Search]:
    bm25, dense = bm25_scorer(catalog), cache(dense_scorer(catalog, store))
    return {
        "FastMCP": fastmcp(catalog, scoring_only=True),
        "stemmed BM25": by_score(catalog, bm25),
        "dense only": by_score(catalog, dense),
        "plain hybrid": by_score(catalog, hybrid_scorer(dense, bm25)),
    }


def run(search: Search, queries: Sequence[Query]) -> list[Ranking]:
    return [Ranking(query, search(query.query)) for query in queries if query.relevant]
