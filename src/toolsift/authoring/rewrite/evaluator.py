"""Measures wordings on one catalog, searched and shown as its config would have it."""

from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import aclosing, asynccontextmanager
from dataclasses import dataclass, field
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Self

from toolsift.agent.chat import ChatModel
from toolsift.agent.recorded import RecordedModel
from toolsift.authoring.evaluate.queries import Query, with_catalog_names
from toolsift.authoring.evaluate.retrieval import DEPTH, Ranking, rank_all, reply_tokens
from toolsift.authoring.evaluate.runs import Outcome
from toolsift.authoring.evaluate.selection import evaluate_selection, isolated
from toolsift.authoring.rewrite.entries import Reworded, with_reworded
from toolsift.base.errors import InputError
from toolsift.base.jsonvalue import JsonObject
from toolsift.base.masking import Masker
from toolsift.catalog import Catalog
from toolsift.catalog.overlay import Rewording
from toolsift.config import Config
from toolsift.config.sections.toolbox import DisclosureSettings
from toolsift.search.offline import Index, QueryVectors, build_index
from toolsift.store.interface import Store
from toolsift.text.words import terms
from toolsift.toolbox import Toolbox
from toolsift.toolbox.arrange import Arranger


@dataclass(frozen=True)
class Judge:
    model: ChatModel
    settings: JsonObject = field(default_factory=dict)
    """The agent's."""


@asynccontextmanager
async def open_judge(
    model: ChatModel, settings: JsonObject, replies: Path | None = None
) -> AsyncIterator[Judge]:
    """A prompt is asked once, so two variants never differ on a query by chance alone."""
    with TemporaryDirectory(prefix="toolsift-") as scratch:
        async with aclosing(RecordedModel(model, replies or Path(scratch))) as recorded:
            yield Judge(recorded, settings)


class Evaluator:
    """Holds the original catalog, and the queries' vectors, which every wording shares.

    Nothing is learned from use here, and the config's own overlays are not applied.
    """

    def __init__(
        self, catalog: Catalog, config: Config, store: Store, allowed: frozenset[str]
    ) -> None:
        self.catalog, self.config = catalog, config
        self._store, self._allowed = store, allowed
        self._query_vectors: QueryVectors = {}

    @classmethod
    async def open(cls, catalog: Catalog, config: Config, store: Store) -> Self:
        config = isolated(config).model_copy(update={"overlays": ()})
        by_words = config.search.model_copy(update={"model": "none"})
        policy_only = config.model_copy(update={"search": by_words})
        async with Toolbox(policy_only, catalog=catalog, store=store) as toolbox:
            await toolbox.ready(index=False)
            return cls(catalog, config, store, frozenset(t.origin for t in toolbox.tools()))

    def shown(self, reworded: Reworded) -> Catalog:
        """After the config's overrides and policy."""
        saved = self.catalog.composites or ()
        arranger = Arranger(self.config, Masker(self.config.secrets), saved=saved)
        arranged = arranger.arrange(with_reworded(self.catalog, reworded).servers.values())
        return arranged.only(tool for tool in arranged if tool.origin in self._allowed)

    def index(self, reworded: Reworded) -> Index:
        return build_index(
            self.shown(reworded), self.config.search, self._store, query_vectors=self._query_vectors
        )

    def unseen(
        self, queries: Sequence[Query], overlay: Mapping[str, Rewording]
    ) -> tuple[list[Query], list[Query]]:
        """The queries that can judge this overlay, and those that it holds as examples."""
        examples = {_wording(text) for entry in overlay.values() for text in entry.requests}
        labelled = with_catalog_names(queries, self.shown({}))
        seen = [query for query in labelled if _wording(query.query) in examples]
        fresh = [query for query in labelled if _wording(query.query) not in examples]
        if not any(query.relevant for query in fresh):
            raise InputError(
                "No query can judge the rewrite: each needs no tool, or is one of its own example "
                "requests. Give queries that it never saw."
            )
        return fresh, seen

    def rank(
        self, index: Index, queries: Sequence[Query], *, costed: bool = False
    ) -> list[Ranking]:
        """With `costed`, each ranking has the tokens of its reply."""
        cost = reply_tokens(index.catalog, self.config) if costed else lambda hits: 0
        return rank_all(queries, lambda text: index.search([text], limit=DEPTH), cost)

    async def select(
        self,
        reworded: Reworded,
        queries: Sequence[Query],
        judge: Judge,
        disclosure: DisclosureSettings | None = None,
    ) -> list[Outcome]:
        config = self.config.model_copy(update={"disclosure": disclosure or self.config.disclosure})
        return await evaluate_selection(
            with_reworded(self.catalog, reworded),
            queries,
            judge.model,
            config=config,
            **judge.settings,
        )


def _wording(text: str) -> frozenset[str]:
    """Blind to case, punctuation, order and small words, as search nearly is."""
    return frozenset(terms(text)) or frozenset([text.casefold().strip()])
