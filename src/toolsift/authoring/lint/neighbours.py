"""Finds the tools that a model will confuse.

Nearness alone does not show it: `add_watcher` and `remove_watcher` are as near as any two tools.
A pair is confusable when both do the same kind of action, nothing that they say sets them apart,
and neither points to the other.
"""

import re
from collections import defaultdict
from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from toolsift.authoring.lint.findings import Astray, Pair
from toolsift.authoring.lint.reading.subject import Subject
from toolsift.authoring.lint.reading.vocabulary import name_words
from toolsift.text.verbs import Action, action_of, first_action
from toolsift.text.words import fold

if TYPE_CHECKING:
    from toolsift.authoring.evaluate.queries import Query
    from toolsift.search.offline import Index

_COMPARED = 12
"""Each tool meets this many others of a group, so a catalog of clones stays linear."""
_PROBED_PAIRS = 8
_PARAPHRASE = 0.72
_LEAST_OVERLAP = 0.1
_SYNONYMS = {
    word: group.split()[0]
    for group in (
        "customer customers client clients",
        "document documents doc docs documentation",
        "web internet online",
        "email emails mail",
        "directory directories folder folders",
        "image images picture pictures photo photos",
        "repository repositories repo repos",
        "keyword keywords term terms",
    )
    for word in group.split()
}
_ASIDES = {"existing", "given", "single", "new", "available", "current", "matching", "using"}
_ASIDES |= {"info", "information", "data", "detail", "details", "tool", "api", "mcp", "server"}
_METHODS = {"put", "patch"}
_TOKEN = re.compile(r"[\w.-]+\w")


@dataclass(frozen=True, slots=True)
class _Profile:
    subject: Subject
    action: Action | None
    terms: frozenset[str]
    """What its purpose and its `Use when` are about."""
    named: frozenset[str]
    head: str
    needs: frozenset[str]
    opening: str


def suspected_pairs(subjects: Sequence[Subject]) -> list[Pair]:
    """By their words. A `paraphrase` among them stands only if the embeddings agree."""
    profiles = [_profile(subject) for subject in subjects]
    judged = (_judge(profiles[a], profiles[b]) for a, b in sorted(set(_alike_in_words(profiles))))
    return [pair for pair in judged if pair]


def confusable_pairs(
    suspected: Sequence[Pair],
    subjects: Mapping[str, Subject],
    index: "Index | None" = None,
    queries: Sequence["Query"] = (),
) -> list[Pair]:
    """The likeliest first. `index` holds at least their tools, and shows what goes astray."""
    vectors = index.tool_vectors() if index else None
    if index is None or vectors is None:
        pairs = [pair for pair in suspected if pair.reason != "paraphrase"]
    else:
        of = dict(zip((tool.name for tool in index.catalog), vectors, strict=True))
        cosines = ((pair, float(of[pair.tools[0]] @ of[pair.tools[1]])) for pair in suspected)
        pairs = [
            replace(pair, similarity=round(min(1.0, cosine), 3))
            for pair, cosine in cosines
            if pair.reason != "paraphrase" or cosine >= _PARAPHRASE
        ]
    pairs.sort(key=lambda pair: (pair.reason != "same", -pair.similarity))
    if index is None:
        return pairs
    probed = [_probe(pair, subjects, index) for pair in pairs[:_PROBED_PAIRS]]
    return _with_labelled(probed + pairs[_PROBED_PAIRS:], queries, index)


def _profile(subject: Subject) -> _Profile:
    facts = subject.facts
    opening = facts.opening or (subject.tool.title if subject.described else subject.name)
    purpose = [text for part, text, _ in subject.statements if part == "purpose"][1:]
    purpose = [text for text in purpose if text not in facts.filler]
    guidance = [text for part, text, _ in subject.statements if part == "use_when"]
    guidance = [text for text in guidance if text not in facts.filler]
    resource = _terms(subject, " ".join(subject.resource[-1:]))
    named = _terms(subject, subject.name)
    needs = _terms(subject, " ".join(each.name for each in subject.parameters if each.required))
    return _Profile(
        subject,
        subject.action,
        _terms(
            subject,
            " ".join([opening, *purpose, *guidance])[:600].lower(),
            named | needs | _terms(subject, subject.tool.server),
        ),
        named,
        min(resource, default=""),
        needs,
        " ".join(re.findall(r"\w+", fold(opening[:300]))),
    )


def _terms(subject: Subject, text: str, own: frozenset[str] | None = None) -> frozenset[str]:
    """Given `own`, generic words count only if they are among them."""
    found = name_words(text)
    # After the first word, "updates" and "lists" are things.
    nouns = {word for word in found[1:] if word.endswith("s") and action_of(word)}
    words = (word for word in found if word in _METHODS or not _is_aside(word))
    classified = (subject.vocabulary.classify(_SYNONYMS.get(word, word)) for word in words)
    kinds = (
        "specific",
        "limiting",
        "object",
        *(("generic", "praise", "empty") if own is None else ()),
    )
    kept = (stem for stem, kind in classified if kind in kinds or stem in (own or ()))
    return frozenset((*kept, *nouns))


def _is_aside(word: str) -> bool:
    return word in _ASIDES or action_of(word) is not None


def _alike_in_words(profiles: Sequence[_Profile]) -> Iterator[tuple[int, int]]:
    groups: dict[Hashable, list[int]] = defaultdict(list)
    bare = {(each.action, each.subject.tool.server) for each in profiles if not each.head}
    for position, profile in enumerate(profiles):
        keys: list[Hashable] = [profile.opening, profile.terms, (profile.action, profile.head)]
        if (profile.action, profile.subject.tool.server) in bare:
            keys.append((profile.subject.tool.server, profile.action))
        keys += [(profile.action, profile.needs, term) for term in profile.terms]
        if len(profile.terms) <= 12:
            keys += [profile.terms - {term} for term in sorted(profile.terms)]
        for key in keys:
            groups[key].append(position)
    for members in groups.values():
        members.sort(key=lambda position: sorted(profiles[position].terms))
        for at, one in enumerate(members):
            for other in members[at + 1 : at + 1 + _COMPARED]:
                yield min(one, other), max(one, other)


def _judge(one: _Profile, other: _Profile) -> Pair | None:
    if len(one.terms) > len(other.terms):
        one, other = other, one
    twins = bool(one.opening) and one.opening == other.opening and one.terms == other.terms
    if not twins and (one.action != other.action or not _verbs_agree(one, other)):
        return None
    union = len(one.terms | other.terms)
    overlap = len(one.terms & other.terms) / union if union else 1.0
    names = (one.subject.tool.name, other.subject.tool.name)
    pair = Pair(names, round(overlap, 3), "same")
    # Two servers' tools are not alike for having no telling word.
    comparable = union or one.subject.tool.server == other.subject.tool.server
    if twins or (comparable and one.terms == other.terms and _same_scope(one, other)):
        found = pair
    elif _says_only_their_name(one, other) or (
        one.terms < other.terms and _is_narrower(one, other)
    ):
        found = replace(pair, reason="narrower")
    elif _is_paraphrase(one, other, overlap):
        found = replace(pair, reason="paraphrase")
    else:
        return None
    both = (one.subject, other.subject)
    return None if names_the_other(*both) or names_the_other(*both[::-1]) else found


def _verbs_agree(one: _Profile, other: _Profile) -> bool:
    said = [first_action(each.opening.split()[:3]) for each in (one, other)]
    return said[0] == said[1] or None in said


def _same_scope(one: _Profile, other: _Profile) -> bool:
    """One and many are different tools, as are two of one server with different arguments."""
    alike = one.needs == other.needs or one.subject.tool.server != other.subject.tool.server
    in_number = one.head != other.head or _is_plural(one) == _is_plural(other)
    return one.action is not None and alike and in_number


def _is_plural(profile: _Profile) -> bool:
    return any(
        word.endswith("s") and not word.endswith(("ss", "us")) for word in profile.subject.resource
    )


def _says_only_their_name(bare: _Profile, other: _Profile) -> bool:
    """`find_book`, which "finds books", takes the requests of `search_books` beside it."""
    one_server = bare.subject.tool.server == other.subject.tool.server
    if one_server and bare.action and not (bare.subject.resource or bare.terms):
        return True  # `search`, which says "Search.", takes those of every other search.
    in_number = bare.action == "search" or _is_plural(bare) == _is_plural(other)
    same_name = bool(bare.action and bare.head) and bare.named == other.named
    return one_server and in_number and same_name and bare.terms <= bare.named


def _is_narrower(broad: _Profile, narrow: _Profile) -> bool:
    extra = narrow.terms - broad.terms
    if not broad.subject.language or len(extra) > 3 or not _same_scope(broad, narrow):
        return False
    if broad.head and broad.head == narrow.head:
        return bool(broad.terms) and broad.named <= narrow.named | narrow.terms
    # With different nouns in their names, the one extra word must not be what the name says.
    named = {stem[:4] for stem in narrow.named}
    return len(broad.terms) >= 2 and len(extra) == 1 and min(extra)[:4] not in named


def _is_paraphrase(one: _Profile, other: _Profile, overlap: float) -> bool:
    """Alike in arguments and in some words, and the names draw no line that the text backs."""
    family = one.named & other.named and one.named != other.named
    if (
        family
        or overlap < _LEAST_OVERLAP
        or one.needs != other.needs
        or not _same_scope(one, other)
    ):
        return False
    servers = [_terms(each.subject, each.subject.tool.server) for each in (one, other)]
    own = (one.named | servers[0]) & one.terms - other.terms - other.named
    theirs = (other.named | servers[1]) & other.terms - one.terms - one.named
    return not own and not theirs


def names_the_other(subject: Subject, target: Subject) -> bool:
    """Whether one's description names the other tool, or the service that sets it apart."""
    tokens = set(_TOKEN.findall(subject.folded))
    names = {fold(target.tool.name)}
    if target.name != subject.name:
        plain = target.name.isalpha() and target.name.islower()
        if plain and re.search(rf"(?:[`'\"(]|use ){target.name}\b", subject.folded):
            return True
        names |= set() if plain else {fold(target.name)}
    return bool(names & tokens)


def _probe(pair: Pair, subjects: Mapping[str, Subject], index: "Index") -> Pair:
    """Search with each tool's own words, and see whether its neighbour comes first."""
    astray = []
    for meant, rival in (pair.tools, pair.tools[::-1]):
        subject = subjects[meant]
        guidance = [fact.text for fact in subject.facts.stated.get("use_when", ())]
        requests = [subject.facts.opening, *subject.tool.hints[:2], *guidance[:1]]
        for request in dict.fromkeys(text[:200] for text in requests if text):
            ranked = [hit.name for hit in index.search([request], limit=10)]
            if rival in ranked and meant not in ranked[: ranked.index(rival)]:
                astray.append(Astray(request, meant, rival))
    return replace(pair, astray=tuple(astray))


def _with_labelled(pairs: list[Pair], queries: Sequence["Query"], index: "Index") -> list[Pair]:
    """Real requests outrank any guess: a pair that loses one is confusable whatever it says."""
    lost: dict[frozenset[str], list[Astray]] = defaultdict(list)
    for query in queries:
        if len(query.relevant) != 1:
            continue
        hits = index.search([query.query], limit=10)
        meant = next((hit.name for hit in hits if hit.name in query.relevant[0]), None)
        if meant and meant != hits[0].name:
            lost[frozenset((meant, hits[0].name))].append(Astray(query.query, meant, hits[0].name))
    known = {frozenset(pair.tools): pair for pair in pairs}
    first = []
    for names, astray in sorted(lost.items(), key=lambda item: -len(item[1])):
        pair = known.pop(names, None) or Pair((astray[0].meant, astray[0].got), 0.0, "requests")
        first.append(replace(pair, astray=(*astray, *pair.astray)))
    return first + list(known.values())
