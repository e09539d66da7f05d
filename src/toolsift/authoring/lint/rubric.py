"""Scores from 1 to 5 on the six components of Hasan et al. (arXiv 2602.14878). Below 3 is a smell.

Each score has a gate and a slope. The gate is a fact that must be stated, and only it lifts a
score to 3. The slope orders the descriptions on either side of the gate, and cannot cross it.
"""

import re
from collections.abc import Mapping
from statistics import fmean

from toolsift.authoring.lint.reading.facts import Facts
from toolsift.authoring.lint.reading.parameters import Parameter
from toolsift.authoring.lint.reading.subject import Subject
from toolsift.base.jsonvalue import as_object
from toolsift.text.words import fold

Scores = Mapping[str, float]
COMPONENTS = ("purpose", "guidelines", "limitations", "parameters", "completeness", "examples")
SMELL_BELOW = 3.0
EXPLAINED = 0.6
"""The credit at which a parameter counts as explained."""

_UNTRUSTED = 2.0
_CONTENT = ("details", "output", "use_when", "avoid_when", "limitations")
_FORMAT = re.compile(
    r"\b(?:e\.g|i\.e|ex\b|example|such as|one of|format|iso|yyyy|aaaa|utc|between|max|min"
    r"|true|false|if|when|whether|filter|only|instead|exemplo|ejemplo|entre|quando|cuando)|\d|['\"`]"
)
_OPTIONALITY = re.compile(
    r"\b(?:default|optional|required|omit|padrao|opcional|obrigatori|obligatori|defecto|predeterm)"
)
_NO_NEWS = ("function", "empty")
_SHAPE = ("enum", "const", "format", "pattern", "minimum", "maximum", "examples", "properties")
_TYPE_WORDS = "string str integer int boolean bool float array dict texto cadena entero inteiro"


def score(subject: Subject) -> Scores | None:
    """None where the description's language cannot be judged."""
    if subject.language is None:
        return None
    facts = subject.facts
    in_prose = [] if subject.lists_parameters else subject.prose_parameters
    credits = [(each, credit(each, subject)) for each in subject.parameters or in_prose]
    noted = sum(value >= EXPLAINED for each, value in credits if each.note)
    substance = _substance(facts, noted)
    scores = {
        "purpose": _purpose(subject, substance),
        "guidelines": _guidelines(facts, substance),
        "limitations": _limitations(facts, substance),
        "parameters": _parameters(subject, credits),
    }
    scores["completeness"] = _completeness(scores, facts, substance)
    scores["examples"] = _examples(facts, substance)
    if subject.contradictions:
        # Nothing that it says can be relied on.
        scores |= {part: min(scores[part], _UNTRUSTED) for part in scores if part != "parameters"}
    return {component: round(value, 2) for component, value in scores.items()}


def smells(scores: Scores) -> list[str]:
    return [component for component in COMPONENTS if scores[component] < SMELL_BELOW]


def written(score: float) -> str:
    """Cut, not rounded: 2.96 is a smell and must not read as 3.0."""
    return f"{int(score * 10 + 1e-6) / 10:.1f}"


def _gated(passes: bool, slope: float) -> float:
    """3 to 5 past the gate, and 1 to 2.9 short of it, for a slope from 0 to 1."""
    slope = min(1.0, max(0.0, slope))
    return SMELL_BELOW + 2 * slope if passes else 1 + 1.9 * slope


def _upto(amount: float, full: float) -> float:
    return min(1.0, max(0.0, amount) / full)


def _substance(facts: Facts, noted_parameters: int) -> float:
    """From 0 to 1: how many different things the prose tells. Each kind has a ceiling."""
    guidance = facts.weight("use_when", "avoid_when")
    return (
        0.35 * _upto(len(facts.topics) + min(facts.example_words, 8) / 2, 30)
        + 0.13 * _upto(facts.weight("details"), 6)
        + 0.12 * _upto(facts.weight("output"), 3)
        + 0.14 * _upto(guidance, 3)
        + 0.14 * _upto(facts.weight("limitations"), 2)
        + 0.12 * _upto(noted_parameters, 2)
    )


def describes_result(subject: Subject) -> bool:
    fields = as_object(as_object(subject.tool.definition.get("outputSchema")).get("properties"))
    # Frameworks wrap any return value in one field; that tells nothing.
    facts = subject.facts
    return bool(facts.weight("output")) or "output" in facts.hinted or len(fields) > 1


def _purpose(subject: Subject, substance: float) -> float:
    facts = subject.facts
    if not facts.subject:
        return _gated(False, 0.3 * bool(facts.opening) + substance)
    result = describes_result(subject)
    behaviour = facts.weight("details") >= 2 or "details" in facts.hinted
    bounded = bool(facts.weight("use_when", "avoid_when", "limitations"))
    if result or behaviour or bounded:
        precise = 0.2 * _upto(len(facts.subject) - 1, 3) + 0.3 * result + 0.1 * behaviour
        return _gated(True, precise + 0.7 * substance - 0.2)
    return _gated(False, 0.47 + 1.6 * substance)


def _guidelines(facts: Facts, substance: float) -> float:
    use, avoid = facts.weight("use_when"), facts.weight("avoid_when")
    if not use and not avoid:
        hinted = bool(facts.hinted & {"use_when", "avoid_when"})
        return _gated(False, _implied(substance) + 0.2 * hinted)
    redirects = any(fact.names_tool for fact in facts.stated.get("avoid_when", ()))
    return _gated(True, 0.5 * bool(use and avoid) + 0.25 * redirects + 0.25 * _upto(use + avoid, 5))


def _limitations(facts: Facts, substance: float) -> float:
    stated = facts.stated.get("limitations", ())
    if not stated:
        return _gated(False, 0.8 * _implied(substance - 0.04))
    return _gated(
        True, 0.5 * _upto(len(stated) - 1, 2) + 0.5 * _upto(facts.weight("limitations"), 6)
    )


def _implied(substance: float) -> float:
    """A description that says more of what the tool does implies more of where it stops."""
    return _upto(substance - 0.12, 0.7)


def _parameters(subject: Subject, credits: list[tuple[Parameter, float]]) -> float:
    values = [value for _, value in credits]
    if subject.parameters:
        return 1 + 4 * fmean(values, [2 if each.required else 1 for each, _ in credits])
    if subject.lists_parameters:
        return 5.0
    share = sum(values) / (len(values) + 0.3)
    touched = subject.facts.weight("parameters") or _OPTIONALITY.search(subject.folded)
    share = share or 0.15 * bool(touched)
    # A schema without `properties` leaves them open; with no schema there is only the prose.
    return _gated(True, share) if "inputSchema" in subject.tool.definition else 1 + 4 * share


def credit(parameter: Parameter, subject: Subject) -> float:
    """From 0 to 1: meaning first, then type, format or effect, and required or default."""
    vocabulary = subject.vocabulary
    named = vocabulary.stems(parameter.name)
    said = fold(parameter.said)
    shaped = any(keyword in parameter.schema for keyword in _SHAPE)
    if not _explains(parameter, subject, named):
        in_purpose = bool(named & subject.facts.subject)
        return 0.1 * bool(parameter.types) + 0.2 * (in_purpose or bool(said)) + 0.19 * shaped
    settled = parameter.required or "default" in parameter.schema or _OPTIONALITY.search(said)
    detailed = shaped or _FORMAT.search(said)
    return EXPLAINED + 0.1 * bool(parameter.types) + 0.15 * bool(detailed) + 0.15 * bool(settled)


def _explains(parameter: Parameter, subject: Subject, named: frozenset[str]) -> bool:
    """Whether anything is said beyond the parameter's own name and type."""
    vocabulary = subject.vocabulary
    known = named | vocabulary.stems(_TYPE_WORDS)
    if parameter.words[-1:] == ["id"] and named <= vocabulary.stems(parameter.description):
        return True  # "The id of the page" is all there is to say of page_id.
    if parameter.description:
        kinds = vocabulary.kinds_in(parameter.description[:300])
        news = [kind for stem, kind in kinds if stem not in known and kind not in _NO_NEWS]
        if len(news) > 3 * news.count("praise") or re.search(r"\d", parameter.description):
            return True
    if parameter.note:
        own = vocabulary.stems(subject.name) | subject.facts.subject
        wording = vocabulary.wording(parameter.note, own)
        bare = parameter.note.replace(parameter.name, "")
        if len(wording.specific - known) > wording.praise or re.search(r"\d|YYYY|\w_\w", bare):
            return True
    fields = as_object(parameter.schema.get("properties")) or as_object(
        as_object(parameter.schema.get("items")).get("properties")
    )
    return bool(fields) and all("description" in as_object(each) for each in fields.values())


def _completeness(scores: Scores, facts: Facts, substance: float) -> float:
    """Past the gate with three of the four components, so one gap is one smell."""
    present = sum(value >= SMELL_BELOW for value in scores.values())
    if present >= 3:
        return _gated(True, 0.35 * (present - 3) + substance - 0.25)
    return _gated(False, 0.12 * bool(facts.opening) + 1.35 * substance)


def _examples(facts: Facts, substance: float) -> float:
    """No example is ever asked for: the smell is prose that cannot stand without them."""
    prose = len(facts.subject) + facts.weight(*_CONTENT, "parameters")
    if not facts.opening and not prose:
        return 1.0
    if facts.example_words and substance < 0.2 and facts.example_words > 2 * prose and prose < 3:
        return _gated(False, prose / facts.example_words)
    return _gated(True, 1.3 * substance + 0.1 * bool(facts.example_words))
