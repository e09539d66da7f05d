"""What one English sentence asks for, if anything.

The classifier says whether it is a demand, and then which of its words name the thing demanded.
"""

import re
from collections.abc import Sequence
from itertools import combinations, groupby, pairwise

from toolsift.authoring.check.extraction.mention import Context, Mention, Voice
from toolsift.authoring.check.extraction.words import (
    core,
    is_artifact,
    names_something,
    same_thing,
    vocabulary,
)
from toolsift.authoring.classifier import (
    MAX_CHARACTERS,
    WORD,
    Reading,
    normal,
    shape,
    word_features,
)
from toolsift.text.verbs import MAKING_VERBS, VERBS_BY_RISK
from toolsift.text.words import words

STEP_VERBS = frozenset(f"{MAKING_VERBS} {VERBS_BY_RISK['write']} sign verify confirm".split())
_WORTH_EMBEDDING = 0.02
_SIGN = re.compile(
    r"(?P<DUTY>requir|need|must|mandat|necessar|compuls|oblig|essential|prereq|precond|expect|insist)"
    r"|(?P<HINGE>depend|rel(?:y|ies)|contingent|conditional|hinge|subject$|assum|presuppos)"
    r"|(?P<LACK>miss|lack|absen|outstanding|pending|a?wait|incomplete|expired|un(?!lock)\w+(?:ed|id)$)"
    r"|(?P<STOP>cannot|can't|won't|couldn't|unable|block|hold$|held|refus|reject|denied|paus"
    r"|disabled|locked|gated|stuck|stall|suspend|frozen|restricted)"
    r"|(?P<BEFORE>before|prior$|first$|ahead|preced)|(?P<UNTIL>until|till$|unless|without)"
    r"|(?P<AFTER>once$|after|when$|soon$|then$|upon$)|(?P<YET>yet$|still$|remain|stays?$)"
    r"|(?P<NOT>no$|not$|never|nothing|nobody|none|neither|\w+n't)|(?P<CAN>can$|may$|will$|\w+'ll)"
    r"|(?P<GO>proceed|continu|retry|again|resubmit|rerun|resume|unlock|begin$|start$|available)"
    r"|(?P<DONE>already|success|completed$|finished|done$|granted|received|optional|waived)"
    r"|(?P<PAST>was$|were$|had$|did$)|(?P<YOU>you)"
)
_ORDERS = STEP_VERBS | vocabulary(
    "ask accept connect activate pass open load check call use get go"
)
_BEFORE_VERB = ("^", ",", ";", ":", "to", "please", "and", "then", "first")
_ARTICLES = ("the", "a", "an")
_ARTICLE = re.compile(r"^(?:(?:to|an?|the|your) )+", re.I)


def demand_features(sentence: str) -> list[str]:
    """Beside its words, the order of its signs: "cannot … until" asks, and "no … needed" waives."""
    said = ["^", *(normal(word) for word in WORD.findall(sentence.replace("’", "'")))]
    marked = (_sign(before, word) for before, word in pairwise(said) if word not in _ARTICLES)
    outline = ["^", *(sign for sign, _ in groupby(marked)), "$"]
    signs = ["^", *(each for each in outline if each.isupper() or each in (":", "to"))][:11]
    runs = (outline[at : at + n] for n in (1, 2, 3) for at in range(len(outline) - n + 1))
    return [
        *word_features(sentence),
        *(f"={' '.join(run)}" for run in runs),
        *map("…".join, combinations(signs, 2)),
        *map("→".join, pairwise([*signs, "$"])),
        *(f"signs={min(len(signs), 5)}", f"artifact={is_artifact(sentence)}"),
    ]


def _sign(before: str, word: str) -> str:
    if word == "to" and before in ("has", "have"):
        return "DUTY"
    if sign := _SIGN.match(word):
        return str(sign.lastgroup)
    if word in _ORDERS and before in _BEFORE_VERB:
        return "VERB"
    return "-" if shape(word) in ("-s", "0", "a_b", "a.b") else shape(word)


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


def is_quoted(text: str, context: Context) -> bool:
    """Whether a reply opens as somebody's writing does: a review, a note, a commit message."""
    opening = " ".join(text[:MAX_CHARACTERS].split()).rstrip(".! ")
    return _read(opening, "quoted", context).chance["quoted"] > 0.5


def in_sentence(sentence: str, voice: Voice, context: Context) -> list[Mention]:
    if voice is Voice.CONTENT or sentence.endswith("?"):
        return []
    quote = sentence.rstrip(".! ")

    def is_demand(text: str) -> bool:
        # The less a text is the server's own, the plainer a demand in it must be.
        reading = _read(text, "demand", context)
        return "demand" in (reading.sure if voice is Voice.RECORD else reading.likely)

    demand = next(filter(is_demand, dict.fromkeys((quote, quote.rpartition(", but ")[2]))), "")
    found = [one for thing in _things(demand, context) for one in about(thing, quote, context)]
    # "You cannot publish yet" names only what waits.
    verbs = {words(tool)[0] for tool in context.needed if words(tool)}
    found = [one for one in found if one.tool or one.name.lower() not in verbs]
    return [one for one in found if voice < Voice.RECORD or one.tool or is_artifact(one.name)]


def _read(text: str, label: str, context: Context) -> Reading:
    """The text is embedded only if its words leave the label a chance."""
    features = demand_features(text)
    by_words = context.classifier.read("demand", features)
    worth = by_words.chance[label] >= _WORTH_EMBEDDING
    return context.classifier.read("demand", features, text) if worth else by_words


def _things(sentence: str, context: Context) -> list[str]:
    """The likeliest run of words, and any others that are listed with it."""
    said = list(WORD.finditer(sentence))
    features = thing_features([word[0] for word in said])
    chances = [context.classifier.read("thing", each).chance["thing"] for each in features]
    least = min(0.4, max(chances, default=0) / 2)
    runs = [
        list(run)
        for inside, run in groupby(range(len(said)), lambda at: chances[at] >= least)
        if inside
    ]
    texts = [sentence[said[run[0]].start() : said[run[-1]].end()] for run in runs]
    named = [n for n, text in enumerate(texts) if names_something(text) or context.tools_in(text)]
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
    if not own and not names_something(name):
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
