"""What one English sentence asks for, if anything.

The classifier says whether it is a demand, and then which of its words name the thing demanded.
"""

import re
from collections.abc import Sequence
from itertools import combinations, groupby

from toolsift.authoring.check.extraction.mention import Context, Mention, Voice
from toolsift.authoring.check.extraction.words import core, is_artifact, same_thing
from toolsift.authoring.classifier import WORD, normal, shape, word_features
from toolsift.text.verbs import MAKING_VERBS, VERBS_BY_RISK
from toolsift.text.words import words

STEP_VERBS = frozenset(f"{MAKING_VERBS} {VERBS_BY_RISK['write']} sign verify confirm".split())
_SURE = {Voice.DEMAND: 0.4, Voice.REPLY: 0.5, Voice.RECORD: 0.8}
"""The less a text is the server's own, the plainer a demand in it must be."""
_WORTH_EMBEDDING = 0.02
_SIGN = re.compile(
    r"(?P<DUTY>requir|need|must|mandat|necessar|compuls|oblig|essential|prereq|precond|expect)"
    r"|(?P<LACK>miss|lack|absen|outstanding|pending|await|wait|incomplete|expired|un\w+ed$)"
    r"|(?P<STOP>cannot|can't|won't|couldn't|unable|block|hold$|held|refus|reject|denied|paus"
    r"|disabled|locked|gated|stuck|stall)"
    r"|(?P<ORDER>before|prior$|first$|until|till|unless|without|once|after|ahead)"
    r"|(?P<NOT>no$|not$|never|nothing|none|\w+n't)|(?P<GO>proceed|continue|retry|again|resubmit)"
)
_ARTICLES = ("the", "a", "an")
_ARTICLE = re.compile(r"^(?:(?:to|an?|the|your) )+", re.I)


def demand_features(sentence: str) -> list[str]:
    """Beside its words, the order of its signs: "cannot … until" asks, and "no … needed" waives."""
    said = map(normal, WORD.findall(sentence))
    signs = [sign.lastgroup if (sign := _SIGN.match(w)) else shape(w) for w in said]
    telling = [str(each) for each in signs if str(each).isalpha() and each not in _ARTICLES]
    return [
        *word_features(sentence),
        *(f"sign={each}" for each in telling),
        *map("…".join, combinations(telling[:14], 2)),
        f"artifact={is_artifact(sentence)}",
    ]


def thing_features(said: Sequence[str]) -> list[list[str]]:
    """For each word: itself, its neighbours, and the words on either side of its phrase."""
    padded = ["^", "^", "^", *map(normal, said), "$", "$", "$"]
    shapes = [shape(word) for word in padded]
    grammar = [at for at, each in enumerate(shapes) if each[0] != "-" and each[:2] not in "a_ a."]
    found = []
    for at in range(3, len(padded) - 3):
        left, right = max(g for g in grammar if g < at), min(g for g in grammar if g > at)
        before, after = " ".join(padded[left - 1 : left + 1]), " ".join(padded[right : right + 2])
        found.append([
            "^",
            *(f"{step}={padded[at + step]}" for step in range(-3, 4)),
            *(f"{step}~{' '.join(shapes[at + step : at + step + 2])}" for step in range(-2, 2)),
            *(f"<{padded[left]}", f"<{before}", f">{padded[right]}", f">{after}"),
            *(f"<{padded[left]} {shapes[at]} {padded[right]}>", f"<<{padded[left + 1]}"),
            f"^{padded[3]} {padded[left]}",
            f"artifact={is_artifact(' '.join(padded[left:right]))}",
        ])  # fmt: skip
    return found


def in_sentence(sentence: str, voice: Voice, context: Context) -> list[Mention]:
    if voice is Voice.CONTENT or sentence.endswith("?"):
        return []
    quote = sentence.rstrip(".! ")
    readings = dict.fromkeys((quote, quote.rpartition(", but ")[2]))
    demand = next((text for text in readings if _chance(text, context) >= _SURE[voice]), "")
    found = [one for thing in _things(demand, context) for one in about(thing, quote, context)]
    # "You cannot publish yet" names only what waits.
    verbs = {words(tool)[0] for tool in context.needed if words(tool)}
    found = [one for one in found if one.tool or one.name.lower() not in verbs]
    if voice is Voice.RECORD:
        return [one for one in found if one.tool or is_artifact(one.name)]
    return found


def _chance(text: str, context: Context) -> float:
    features = demand_features(text)
    by_words = context.classifier.chances("demand", features)["demand"]
    if by_words < _WORTH_EMBEDDING:
        return by_words
    return context.classifier.chances("demand", features, text)["demand"]


def _things(sentence: str, context: Context) -> list[str]:
    """The likeliest run of words, and any others that are listed with it."""
    said = list(WORD.finditer(sentence))
    features = thing_features([word[0] for word in said])
    chances = [context.classifier.chances("thing", each)["thing"] for each in features]
    least = min(0.4, max(chances, default=0) / 2)
    runs = [
        list(run)
        for inside, run in groupby(range(len(said)), lambda at: chances[at] >= least)
        if inside
    ]
    texts = [sentence[said[run[0]].start() : said[run[-1]].end()] for run in runs]
    named = [n for n, text in enumerate(texts) if core(text) or context.tools_in(text)]
    if not named:
        return []
    best = max(named, key=lambda n: sum(sorted(chances[at] for at in runs[n])[-2:]))
    # "Next, publish the article" asks for a step of the workflow, so its verb is kept.
    lead = words(sentence[: said[runs[best][0]].start()])[-2:]
    if lead and lead[-1] in _ARTICLES and any(words(t)[:1] == lead[:1] for t in context.needed):
        return [" ".join([*lead, texts[best]])]

    def is_listed(n: int) -> bool:
        between = range(runs[min(n, best)][-1] + 1, runs[max(n, best)][0])
        joints = {said[at][0] for at in between if chances[at] < least}
        return joints <= {",", "and", "a", "an", "the", "your"}

    return [texts[n] for n in named if is_listed(n)]


def about(thing: str, sentence: str, context: Context) -> list[Mention]:
    """The mention of a thing that the sentence asks for, unless its words name nothing."""
    name = _ARTICLE.sub("", thing.strip()).rstrip(".").replace("`", "").strip(" ,!'\"*:")
    named = context.tools_in(sentence)
    own = [tool for tool in named if tool in name] or _bare_tool(name)
    if not own and not core(name):
        return []
    # "…with save_plan" names the way, and "…before publish_article" what waits for it.
    offered = re.findall(
        r"\b(?:with|via|using|through|call|calling|run|use) `?([\w.-]*\w)", sentence
    )
    ways = own or [tool for tool in named if tool in offered and same_thing(name, tool)]
    tool = ways[0] if ways else None
    is_call = bool(own) and not core(name.partition(own[0])[0])
    earlier = re.findall(r"\b(?:after|from|by) (?:calling )?`?([\w.-]*\w)", sentence)
    blocks = tuple(other for other in named if other != tool and other not in earlier)
    return [Mention(own[0] if is_call else name, sentence, "", tool, is_call, blocks)]


def _bare_tool(name: str) -> list[str]:
    is_tool = re.fullmatch(r"[a-z]+(?:_\w+|[A-Z]\w+)", name) and words(name)[0] in STEP_VERBS
    return [name] if is_tool and words(name)[-1] != "id" else []
