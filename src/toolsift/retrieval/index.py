"""A catalog, made searchable."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from toolsift.catalog import Catalog, Tool
from toolsift.retrieval.hits import Hit, Hits
from toolsift.retrieval.lexical import Lexical
from toolsift.retrieval.models.embedder import Embedder, Floats
from toolsift.retrieval.words import spaced, terms


def gist(tool: Tool) -> str:
    card = tool.card
    prose = " ".join(filter(None, (card.purpose, card.use_when, card.details, *tool.hints)))
    return f"{spaced(tool.name)}: {prose[:400]}"


class Index:
    def __init__(self, catalog: Catalog, dense: tuple[Embedder, Floats] | None = None) -> None:
        self.catalog = catalog
        self._dense = dense
        self._lexical = Lexical(Counter(terms(f"{tool.name} {gist(tool)}")) for tool in catalog)

    def tool_vectors(self) -> Floats | None:
        """Unit rows in the catalog's order, or None without a model."""
        return self._dense[1] if self._dense else None

    def search(
        self,
        queries: Sequence[str],
        *,
        limit: int,
        server: str | None = None,
        allowed: frozenset[str] | None = None,
    ) -> Hits:
        tools = self.catalog.tools
        if not tools:
            return Hits(unmet=tuple(range(len(queries))))
        best: list[tuple[int, float, int, int]] = []
        unmet = []
        for need, query in enumerate(queries):
            lexical = self._lexical.scores(terms(query))
            score = 0.5 * lexical / (1 + lexical.max())
            if self._dense:
                score = 0.4 * score + self._dense[1] @ self._dense[0].embed([query], query=True)[0]
            score += [2 * bool({tool.name, tool.local_name} & {query.strip()}) for tool in tools]
            rows = [
                row
                for row in np.argsort(-score, kind="stable")
                if server in (None, tools[row].server)
                and (allowed is None or tools[row].name in allowed)
            ][:limit]
            if not rows or score[rows[0]] < (0.25 if self._dense else 0.01):
                unmet.append(need)
            best += [(rank, -float(score[row]), need, row) for rank, row in enumerate(rows)]
        hits: dict[int, Hit] = {}
        for _, loss, need, row in sorted(best):
            hits.setdefault(row, Hit(tools[row], min(1.0, max(0.0, -loss)), need))
        return Hits(tuple(hits.values())[:limit], len(unmet) < len(queries), tuple(unmet))
