"""Which tool a name in someone's file stands for: short, or under its server's earlier name."""

from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterable

from toolsift.catalog.catalog import Catalog
from toolsift.catalog.names import SEPARATOR, UNNAMED_SERVER, full_name
from toolsift.catalog.tool import Tool


def resolve_short(names: Iterable[str], catalog: Catalog) -> dict[str, Tool]:
    """The tool for each name that is a full one, or the short name of just one tool."""
    found = {name: catalog.get(name) or catalog.by_short_name(name) for name in names}
    return {name: tool for name, tool in found.items() if tool}


def resolve(
    names: Iterable[str],
    catalog: Catalog,
    *,
    other_servers: Collection[str] = (),
    proves: Callable[[str, Tool], bool] | None = None,
) -> dict[str, Tool]:
    """As `resolve_short`, and a server that is unknown is taken for the one that has its tools.

    `other_servers` exist, though the catalog lacks them. `proves` tells whether a name was surely
    written for a tool; given it, a server is taken for another only on such proof.
    """
    names = list(dict.fromkeys(names))
    found = resolve_short(names, catalog)
    strays: dict[str, list[str]] = defaultdict(list)
    for name in names:
        server, separator, short = name.partition(SEPARATOR)
        known = server in catalog.servers or server in other_servers
        if separator and name not in found and not known:
            strays[server].append(short)
    named = {tool.server for name, tool in found.items() if SEPARATOR in name}
    heirs = {old: new for old in strays if (new := _heir(old, strays[old], catalog))}
    claims = Counter(heirs.values())
    for old, new in heirs.items():
        tools = {
            full_name(old, short): tool
            for short in strays[old]
            if (tool := catalog.get(full_name(new, short)))
        }
        if proves:
            sure = any(proves(name, tool) for name, tool in tools.items())
        else:
            # A file that names two servers means two.
            sure = new not in named and claims[new] == 1
        if sure or old == UNNAMED_SERVER:
            found |= tools
    return found


def _heir(old: str, shorts: list[str], catalog: Catalog) -> str | None:
    """The one server that has the most of these tools, if that is at least half of them."""
    if old == UNNAMED_SERVER and len(catalog.servers) == 1:
        return next(iter(catalog.servers))
    held = {
        server: sum(catalog.get(full_name(server, short)) is not None for short in shorts)
        for server in catalog.servers
    }
    most = max(held.values(), default=0)
    best = [server for server, count in held.items() if count == most]
    return best[0] if len(best) == 1 and 2 * most >= len(shorts) else None
