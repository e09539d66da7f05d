"""Tools that read alike."""

from collections.abc import Iterator, Sequence

from toolsift.authoring.lint.findings import Pair
from toolsift.authoring.lint.rule import Context, Definition, Problem, example, listed, quoted

_MESSAGES = {
    "same": "{0} and {1} say the same thing, so a model can only guess between them.",
    "narrower": "A request for {1} also fits the description of {0}, and neither names the other.",
    "paraphrase": "{0} and {1} say much the same in other words, and neither names the other.",
    "requests": "Search answers requests for {0} with {1}.",
}


@Definition(
    "N201",
    "warning",
    [
        example("search_docs", "Search information."),
        example("search_tickets", "Search information."),
    ],
    [
        example("search_docs", "Search the product manuals. For past cases, use search_tickets."),
        example("search_tickets", "Search support tickets. For how-to steps, use search_docs."),
    ],
).on_catalog
def confusable_tools(context: Context) -> Iterator[Problem]:
    """A model cannot tell two tools apart, on one server or across servers.

    Both do the same kind of action, and their purposes are the same, or one is a special case of
    the other, or (with an embedding model) one is a paraphrase of the other. Naming the other tool
    in either description clears the finding. With `--queries`, two tools are also confusable
    whenever search answers a request for one with the other.

    By default, a pair that is only alike is reported if it is on one server and has no guidance.
    """
    for names, pairs in grouped(context.pairs):
        first, second = pairs[0].tools
        subjects = [context.subjects[name] for name in names[:2]]
        said = [quoted(each.facts.opening or each.tool.description) for each in subjects]
        astray = [each for pair in pairs for each in pair.astray][:2]
        lost = "".join(f"; {quoted(a.request, 90)} finds {a.got} before {a.meant}" for a in astray)
        others = listed(names[:-1], 4) if len(names) > 2 else first
        fix = (
            f'Say what only each one covers, and add to {first} "Do not use when: <the other case> '
            f'({context.subjects[second].name})". If they do the same, keep one.'
        )
        if pairs[0].reason == "requests":
            fix = f"Put the words of those requests in the purpose or `Use when:` of {first}."
        apart = subjects[0].tool.server != subjects[1].tool.server
        guided = any(each.facts.weight("use_when", "avoid_when") for each in subjects)
        yield Problem(
            _MESSAGES[pairs[0].reason].format(others, names[-1]),
            fix,
            " against ".join(said) + lost,
            tools=tuple(names),
            minor=pairs[0].reason not in ("same", "requests") and (apart or guided),
        )


def grouped(pairs: Sequence[Pair]) -> list[tuple[list[str], list[Pair]]]:
    """Ten tools that all say the same are one finding, not forty-five."""
    leaders: dict[str, str] = {}

    def leader(name: str) -> str:
        while (above := leaders.setdefault(name, name)) != name:
            leaders[name] = name = leaders[above]
        return name

    for pair in pairs:
        if pair.reason == "same":
            leaders[leader(pair.tools[1])] = leader(pair.tools[0])
    groups: dict[object, list[Pair]] = {}
    for pair in pairs:
        same = pair.reason == "same"
        key = leader(pair.tools[0]) if same else frozenset(map(leader, pair.tools))
        groups.setdefault(key, []).append(pair)
    return [(_members(group), group) for group in groups.values()]


def _members(group: list[Pair]) -> list[str]:
    pairs = group if group[0].reason == "same" else group[:1]
    return list(dict.fromkeys(name for pair in pairs for name in pair.tools))
