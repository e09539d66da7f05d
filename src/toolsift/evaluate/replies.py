"""What a search reply would cost a model."""

from collections.abc import Callable
from dataclasses import replace

from toolsift.catalog import Catalog
from toolsift.config import Config
from toolsift.disclosure import search_reply
from toolsift.evaluate.retrieval_report import SHOWN
from toolsift.policy import Policy
from toolsift.retrieval.hits import Hits
from toolsift.tokens import estimate_tokens


def reply_tokens(tools: Catalog, config: Config) -> Callable[[Hits], int]:
    risk, servers = Policy(config.policy, tools.servers, tools).risk, list(tools.servers)

    def tokens(hits: Hits) -> int:
        shown = replace(hits, hits=hits.hits[:SHOWN])
        return estimate_tokens(search_reply(shown, risk, config.disclosure, servers=servers))

    return tokens
