"""A draft of a rewrite: what a definition states, sorted, fitted to a budget, with its gaps."""

import re
import textwrap
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

from toolsift.authoring.classifier import Classifier
from toolsift.authoring.lint import Finding, lint
from toolsift.authoring.lint.nearest import nearest_tools
from toolsift.authoring.lint.reading.parameters import Parameter
from toolsift.authoring.lint.reading.subject import Subject
from toolsift.authoring.lint.rubric import EXPLAINED, credit
from toolsift.authoring.lint.selection import selected
from toolsift.base.masking import Masker
from toolsift.base.tokens import estimate_tokens
from toolsift.catalog import Catalog, Tool
from toolsift.catalog.hidden import strip_hidden_in
from toolsift.catalog.overlay import GAP, MARKER, SECTIONS, UNVERIFIED, Rewording, compose
from toolsift.catalog.wording import wording_fingerprint
from toolsift.config import Config
from toolsift.search.offline import build_index
from toolsift.store.interface import Store
from toolsift.text.clip import clip
from toolsift.text.verbs import READS
from toolsift.text.words import terms

NEIGHBOURS = 3


@dataclass(frozen=True)
class ToolFacts:
    tool: Tool
    findings: Sequence[Finding] = ()
    """What lint would have its author mend."""
    rivals: Sequence[Tool] = ()
    """The tools that it is confused with."""
    neighbours: Sequence[Tool] = ()
    """Its rivals, then the nearest others."""
    strict: bool = False
    """Whether to ask for every part that is missing, and not only where lint would."""
    classifier: Classifier | None = None

    @cached_property
    def subject(self) -> Subject:
        return Subject(self.tool, self.classifier)

    def name_of(self, other: Tool) -> str:
        return other.local_name if other.server == self.tool.server else other.name


def gather_facts(
    catalog: Catalog, config: Config, store: Store, *, strict: bool = False
) -> dict[str, ToolFacts]:
    """Secrets and hidden characters are taken out first: they must reach no model and no file."""
    masker = Masker(config.secrets)
    tools = catalog.only(
        replace(tool, definition=masker.known_in(strip_hidden_in(tool.definition)))
        for tool in catalog
    )
    index = build_index(tools, config.search, store)
    classifier = Classifier(config.search, store)
    report = lint(tools, index=index, classifier=classifier)
    unfolded = config.lint.model_copy(update={"strict": ("all",)})
    findings: dict[str, list[Finding]] = defaultdict(list)
    for finding in selected(report, tools, unfolded).findings:
        if len(finding.tools) == 1 and (strict or not finding.minor):
            findings[finding.tools[0]].append(finding)
    paired = {frozenset(pair.tools) for pair in report.pairs}
    by_name = {tool.name: tool for tool in tools}
    nearest = nearest_tools(index, report.pairs, NEIGHBOURS)
    all_facts = {}
    for tool in tools:
        near = [by_name[name] for name in nearest[tool.name]]
        confused = [other for other in near if frozenset((tool.name, other.name)) in paired]
        all_facts[tool.name] = ToolFacts(
            tool, findings[tool.name], confused, near, strict, classifier
        )
    return all_facts


RULES = "rules"
"""The author of a draft that no model had a part in."""

_SECTION_OF = {part: key for key, (part, _) in SECTIONS.items()}
_ESSENTIAL = ("purpose", "do_not_use_when", "limitations", "use_when")
_BY_WORTH = (*_ESSENTIAL, "inputs", "returns", "notes", "examples")
_ENTRY = re.compile(
    r"(?:[-*•] )?[`'\"*]{0,2}([\w.-]{1,64})[`'\"*]{0,2}(?: ?\([^)]{1,60}\))?(?::| -) "
)
_IT = r"(?: (?:this|the) tool| this| it)?"
_OWN_LABEL = {
    "use_when": re.compile(rf"Use{_IT} when "),
    "do_not_use_when": re.compile(rf"(?:Do not|Don't) use{_IT} when "),
    "returns": re.compile(r"Returns "),
}
_WIDTH = 92
_PARAMETER_QUESTIONS = {
    "P301": "In what format, and in which time zone?",
    "P302": "In which currency, and in whole units or in cents?",
    "P303": "In what unit?",
}
"""By the rule that finds the gap. What only a schema can mend, such as an `enum`, is not asked."""


def _lists() -> defaultdict[str, list[str]]:
    return defaultdict(list)


@dataclass
class Draft:
    """Sentences, by section or by parameter."""

    by: str = RULES
    sections: defaultdict[str, list[str]] = field(default_factory=_lists)
    parameters: defaultdict[str, list[str]] = field(default_factory=_lists)
    """Added to what the schema says."""
    doubted_sections: defaultdict[str, list[str]] = field(default_factory=_lists)
    doubted_parameters: defaultdict[str, list[str]] = field(default_factory=_lists)
    requests: list[str] = field(default_factory=list)
    left_out: list[str] = field(default_factory=list)


def restructured(facts: ToolFacts) -> Draft:
    """The description's own sentences, each once. Notes on a parameter move to its schema."""
    draft = Draft()
    described = {each.name: set(terms(each.description)) for each in facts.subject.parameters}
    described = {name: said for name, said in described.items() if name in facts.tool.parameters}
    current = None
    for part, text, _ in facts.subject.statements:
        entry = _ENTRY.match(text) if part == "parameters" else None
        if entry or part != "parameters" or text.endswith(":"):
            current = entry[1] if entry and entry[1] in described else None
        if current is None:
            if text not in draft.sections[_SECTION_OF[part]]:
                draft.sections[_SECTION_OF[part]].append(text)
        elif not set(terms(note := text[entry.end() :] if entry else text)) <= described[current]:
            draft.parameters[current].append(note)
    if not draft.sections["purpose"] and facts.subject.described:
        _borrow_purpose(draft, facts.tool.card.purpose)
    if rest := facts.tool.description[len(facts.subject.folded) :].strip():
        draft.left_out.append(rest)
    return draft


def _borrow_purpose(draft: Draft, stand_in: str) -> None:
    for sentences in draft.sections.values():
        if stand_in in sentences:
            sentences.remove(stand_in)
    draft.sections["purpose"] += [stand_in] * bool(stand_in)


def finished(draft: Draft, facts: ToolFacts, max_tokens: int) -> Rewording:
    kept, cut = _fitted(draft.sections, max_tokens)
    questions = dict(_questions(facts, kept, _answered(draft, facts)))
    texts = {
        key: _field(_unlabelled(key, kept[key]), draft.doubted_sections[key], questions.get(key))
        for key in SECTIONS
    }
    notes = {
        each.name: _note(each, draft, facts)
        for each in facts.subject.parameters
        if each.name in facts.tool.parameters
    }
    remarks = {
        "neighbours": ", ".join(other.name for other in facts.neighbours),
        "left_out": _wrapped([*draft.left_out, *cut]),
        "drafted_by": draft.by,
    }
    return Rewording(
        wording_fingerprint(facts.tool),
        {key: text for key, text in texts.items() if text},
        {name: note for name, note in notes.items() if note},
        requests=tuple(dict.fromkeys(filter(None, (_defused(r).strip() for r in draft.requests)))),
        remarks={key: text for key, text in remarks.items() if text},
    )


def _fitted(
    sections: Mapping[str, Sequence[str]], max_tokens: int
) -> tuple[dict[str, list[str]], list[str]]:
    """Each essential section gets a sentence before any gets a second. None skips a sentence."""
    kept: dict[str, list[str]] = {key: [] for key in SECTIONS}
    waiting = {key: list(sections.get(key, ())) for key in SECTIONS}

    def take(key: str) -> bool:
        trial = {**kept, key: [*kept[key], *waiting[key][:1]]}
        if not waiting[key] or _size(trial) > max_tokens:
            return False
        kept[key].append(waiting[key].pop(0))
        return True

    if not take("purpose") and waiting["purpose"]:
        limits = range(max_tokens * 5, 0, -10)
        shortened = (clip(waiting["purpose"][0], limit) for limit in limits)
        kept["purpose"] = [next(s for s in shortened if estimate_tokens(s) <= max_tokens)]
    for key in _ESSENTIAL[1:]:
        take(key)
    for key in _BY_WORTH:
        while take(key):
            pass
        while waiting[key] and kept[key][key == "purpose" :] and kept[key][-1].endswith(":"):
            waiting[key].insert(0, kept[key].pop())
    return kept, [sentence for key in SECTIONS for sentence in waiting[key]]


def _size(sections: Mapping[str, Sequence[str]]) -> int:
    texts = {key: " ".join(_unlabelled(key, lines)) for key, lines in sections.items()}
    return estimate_tokens(compose(texts))


def _unlabelled(key: str, sentences: Sequence[str]) -> list[str]:
    """Without the opening words that the section's label will say, and with each one closed."""
    lines = [f"{s}." if s[-1].isalnum() else s for s in sentences[:-1]] + list(sentences[-1:])
    if lines and key in _OWN_LABEL and (label := _OWN_LABEL[key].match(lines[0])):
        lines[0] = lines[0][label.end() :]
    return lines


def _answered(draft: Draft, facts: ToolFacts) -> set[str]:
    """The sections to which a model added something that is served."""
    stated = restructured(facts).sections
    return {key for key, said in draft.sections.items() if said and said != stated[key]}


def _questions(
    facts: ToolFacts, kept: Mapping[str, Sequence[str]], answered: Collection[str]
) -> Iterator[tuple[str, str]]:
    codes = {finding.code for finding in facts.findings}

    def lacks(key: str, *rules: str) -> bool:
        found = bool(codes.intersection(rules)) and key not in answered
        return found or (facts.strict and not kept[key])

    rivals = " or ".join(map(facts.name_of, facts.rivals))
    if rivals and "purpose" not in answered:
        said = clip(facts.rivals[0].card.purpose, 120)
        quoted = f' {facts.name_of(facts.rivals[0])} says: "{said}"' if said else ""
        yield "purpose", f"What does it do, and to what, that {rivals} does not?{quoted}"
    elif lacks("purpose", "D101", "D110"):
        yield "purpose", "What exactly does it do, to what, and what comes back?"
    elif lacks("purpose", "D102"):
        change = "leave out" if facts.subject.action in READS else "change besides"
        yield "purpose", f"What does it return, and what does it {change}?"
    if facts.strict and lacks("use_when", "D103"):
        yield "use_when", f"Which requests call for it{f', and not for {rivals}' * bool(rivals)}?"
    paired = [each.fix for each in facts.findings if each.code == "D103" and not each.minor]
    if not kept["do_not_use_when"]:
        if rivals or facts.strict:
            others = rivals or " or ".join(map(facts.name_of, _alternatives(facts)))
            yield (
                "do_not_use_when",
                f"When is {others or 'another tool'} the better choice? Name it.",
            )
        elif paired:
            yield "do_not_use_when", paired[0]
    if "D104" in codes and lacks("limitations", "D104") and facts.subject.action == "delete":
        yield "limitations", "Can it be undone, and what else is deleted with it?"
    elif lacks("limitations", "D104"):
        yield "limitations", "What does it not cover, return or change? Is there a cap?"


def _alternatives(facts: ToolFacts) -> list[Tool]:
    """Nobody wavers between reading a thing and changing it."""
    reads = facts.subject.action in READS
    return [each for each in facts.neighbours if (Subject(each).action in READS) == reads][:2]


def _note(parameter: Parameter, draft: Draft, facts: ToolFacts) -> str:
    """Empty where the schema's own note stands as it is."""
    name = parameter.name
    added, doubted = draft.parameters[name], draft.doubted_parameters[name]
    codes = (each.code for each in facts.findings if each.about == name)
    question = " ".join(filter(None, map(_PARAMETER_QUESTIONS.get, codes)))
    unclear = any(each.code == "D105" and name in each.cause.split() for each in facts.findings)
    unclear |= facts.strict and credit(parameter, facts.subject) < EXPLAINED
    if unclear and not question and not (added and draft.by != RULES):
        question = "What does it mean, in what form, and what does it change?"
    if not (added or doubted or question):
        return ""
    stated = parameter.schema.get("description")
    own = [stated.strip()] if isinstance(stated, str) and stated.strip() else []
    return _field(_unlabelled("", [*own, *added]), doubted, question)


def _field(stated: Sequence[str], doubted: Sequence[str], question: str | None) -> str:
    lines = [_defused(_wrapped(stated))]
    lines += [_wrapped([f"{UNVERIFIED} {sentence}"]) for sentence in doubted]
    lines += [_wrapped([f"{GAP} {question}"])] if question else []
    return "\n".join(filter(None, lines))


def _defused(text: str) -> str:
    """A server's own "TODO:" is text to serve, and must not hide what follows it."""
    return MARKER.sub(lambda marker: re.sub("(?i)(todo|unverified)", r'"\1"', marker[0]), text)


def _wrapped(sentences: Sequence[str]) -> str:
    wrapper = textwrap.TextWrapper(_WIDTH, break_long_words=False, break_on_hyphens=False)
    return "\n".join(wrapper.fill(" ".join(s.split())) for s in sentences if s.strip())
