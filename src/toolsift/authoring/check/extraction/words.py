"""The words that prerequisites are made of, and when two phrases mean the same thing."""

import re
from functools import lru_cache

from toolsift.text.verbs import MAKING_VERBS, READING_VERBS
from toolsift.text.words import stem, words

_stem = lru_cache(maxsize=4096)(stem)


def stems(text: str) -> frozenset[str]:
    return frozenset(map(_stem, words(text)))


def vocabulary(text: str) -> frozenset[str]:
    return frozenset(text.split())


_ASSENT = stems("approval signed signoff signature review consent")
_ARTIFACTS = _ASSENT | stems(
    """plan token credential key permission authorization authorisation authentication login
    confirmation verification assessment ticket session lease certificate agreement contract
    manifest backup snapshot checklist waiver clearance attestation acknowledgement baseline
    budget policy config configuration setup onboarding subscription registration workspace
    justification mandate permit"""
)
_STATE = re.compile(
    r"\b(?:saved?|approved|signed|valid|verified|confirmed|registered|configured|submitted|stored"
    r"|recorded|uploaded|attached|accepted|linked|initiali[sz]ed|authenticated|logged in|on file"
    r"|on record|filed|persisted|activated|completed)\b"
)
_FILE = re.compile(r"\w\.(?:json|ya?ml|toml|md|txt|csv|xml|ini|cfg|conf|lock|pdf|env)\b", re.I)
_FILLER = stems(
    f"""{MAKING_VERBS} {READING_VERBS} a an the this that these those it its one some any your you
    our we i their there is are be been being was were has have had do does to of for in on at by
    with from as and or not no yet still first next now then also please must need required
    missing valid invalid existing new current call run use invoke tool id field parameter argument
    property value status state step action thing something anything nothing error json yaml yml
    md txt toml written made done place available present ready s t can will again try retry
    continue proceed before after so which them more further found exists"""
)


def core(text: str) -> frozenset[str]:
    """The stems that say what a thing is, without those that say that it is wanted."""
    return frozenset(stem for stem in stems(text) - _FILLER if not stem.isdigit())


def names_something(text: str) -> bool:
    """ "Draft" and "record" are filler as verbs, but things as all there is of a name."""
    return bool(core(text)) or text.lower() in (
        "file",
        "draft",
        "record",
        "request",
        "upload",
        "store",
    )


def is_artifact(text: str) -> bool:
    return bool(stems(text) & _ARTIFACTS)


def is_state(text: str) -> bool:
    """Whether this sounds like something that a step brings about: a plan, a signed form."""
    return is_artifact(text) or bool(_STATE.search(" ".join(words(text))) or _FILE.search(text))


def same_thing(said: str, known: str) -> bool:
    """Whether one is a fuller wording of the other. A plan's approval is not the plan."""
    ours, theirs = core(said), core(known)
    if not ours or not theirs:
        return words(said) == words(known)
    if bool(ours & _ASSENT) != bool(theirs & _ASSENT) and not (ours < theirs - _ASSENT):
        return False
    return ours <= theirs or theirs <= ours
