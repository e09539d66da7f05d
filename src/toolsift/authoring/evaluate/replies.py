"""What a search reply would cost a model."""

from collections.abc import Callable
from dataclasses import replace

from toolsift.authoring.evaluate.retrieval import SHOWN
from toolsift.base.tokens import estimate_tokens
from toolsift.catalog import Catalog
from toolsift.config import Config
from toolsift.search.disclosure import search_reply
from toolsift.search.hits import Hits
from toolsift.toolbox.policy import Policy


def reply_tokens(tools: Catalog, config: Config) -> Callable[[Hits], int]:
    risk, servers = Policy(config.policy, tools.servers, tools).risk, list(tools.servers)

    def tokens(hits: Hits) -> int:
        shown = replace(hits, hits=hits.hits[:SHOWN])
        return estimate_tokens(search_reply(shown, risk, config.disclosure, servers=servers))

    return tokens
