"""Parameters that leave the model guessing."""

import re
from collections.abc import Iterator

from toolsift.authoring.lint.findings import ToolReport
from toolsift.authoring.lint.reading.parameters import Parameter
from toolsift.authoring.lint.reading.subject import Subject
from toolsift.authoring.lint.rule import Definition, Problem, example, listed, quoted
from toolsift.base.jsonvalue import as_object, compact
from toolsift.catalog.schema import nodes
from toolsift.text.words import fold

_NUMBERS = {"number", "integer"}
_DATE_NAME = re.compile(
    r"(?:^| )(?:date|datetime|timestamp|deadline|birthday|dob|fecha|vencimento)(?: (?:from|to|start"
    r"|end|min|max|of \w+|de \w+|inicio|fin|fim))?$|^(?:since|until|desde|hasta|due)$|^fecha "
    r"|^data (?:de|inicio|inicial|fim|final|nascimento|entrega|vencimento)\b"
    r"|(?:ed|starts|ends?|expires|due|send|run) (?:at|on|after|before|since)$"
    r"|^(?:start|end|begin|from|to|departure|arrival) time$"
)
_DATE_NOTE = re.compile(
    r"(?:the |a |la |uma? )?(?:(?:start|end|due|earliest|latest) )?(?:date|fecha)\b"
)
_DATE_FORMAT = re.compile(
    r"iso.?8601|\biso\b|rfc.?(?:3339|2822)|yyyy|aaaa|\bdd[/.-]|hh:mm|\d{4}-\d\d|\d\d?/\d\d?/\d\d"
    r"|\d\d:\d\d|unix|epoch|%y|\b\d{8,13}\b|natural language|yesterday"
)
_MONEY = {"price", "cost", "fee", "salary", "balance", "preco", "precio", "monto", "importe"}
_MAYBE_MONEY = {"amount", "total", "budget", "value", "valor", "quantia"}
_ABOUT_MONEY = re.compile(
    r"\b(?:pay|refund|charge|invoic|price|cost|money|funds|transfer|bill|donat|spend|expense|order"
    r"|account|pag[ao]|reembols|cobr|fa[ct]+ur|dinhe|dinero|credit|deposit|withdraw)"
)
_CURRENCY = re.compile(
    r"currenc|moeda|moneda|divisa|\b(?:usd|eur|gbp|brl|mxn|jpy|cny|inr|cad|aud|chf|ars|cop|clp|btc"
    r"|eth|wei|sats?|satoshis?|lamports|cents?|centavos|centimos|dollars?|dolares|euros?|reais"
    r"|pesos|pounds|pence|yen|tokens?|minor units?|percent\w*)\b|[€£¥]|\$(?!ref|def|schema)"
)
_DURATION_NAME = re.compile(
    r"(?:^| )(?:timeout|time out|duration|delay|interval|ttl|wait|wait for|wait time|max age"
    r"|expires in|retention|cooldown|lookback|sleep|duracao|duracion|intervalo|espera|atraso)$"
)
_TIME_UNIT = re.compile(
    r"\b(?:(?:milli|micro|nano|mili)?se(?:c|cs|conds?|gundos?)|milissegundos?|ms|millis|mins?"
    r"|minut[eo]s?|hours?|horas?|days?|dias?|weeks?|semanas?|months?|mes(?:es)?|years?|frames?"
    r"|ticks?|units?|iso.?8601|in s)\b|\d ?[smhd]\b|\b[smhd]\d|\(s\)"
)
_VALUE = r"(?:['\"`][\w .:/+-]{1,30}['\"`]|[\w-]{1,30})(?: \([^()]{1,60}\))?"
_OR = r"(?:, (?:or|ou|o|and|e|y) | (?:or|ou|o) |, | ?[|/] ?)"
_CHOICES = re.compile(
    r"(?P<lead>\b(?:one of|either|(?:valid|allowed|possible|supported|accepted) (?:values|options)"
    r"(?: are)?|options(?: are|:)|choices:|values:|must be|can be|um d[eo]s?|uno de|pode ser"
    r"|puede ser|valores(?: \w{1,12})?:|opc[io]\w{2,4}:):? |[:(] ?|\b(?:is|es|e) |^)"
    rf"(?P<values>{_VALUE}(?:{_OR}{_VALUE}){{1,20}})(?=[.;)]|$|,? \(?default)"
)
_OPEN_LIST = re.compile(
    r"e\.g|\betc\b|such as|example|\blike\b|common|includ|\.\.\.|comma|separated|exemplo|ejemplo"
    r"|\bany\b|custom|json|\bex\b"
)
_NOT_VALUES = re.compile(
    r"\b(?:ids?|names?|keys?|urls?|paths?|slug|string|number|email|null|unix)\b"
)
_CHOICE_NAMES = {
    *("status", "state", "type", "kind", "sort", "order", "direction", "format", "mode", "level"),
    *("unit", "units", "scope", "priority", "action", "operation", "method", "role", "visibility"),
    *("estado", "tipo", "formato", "modo", "ordem", "orden", "unidade", "unidad", "situacao"),
}
_ENTRY = re.compile(r"(?:[-*] )?([a-z][a-z0-9_]{1,40})(?: \([^()]{1,40}\))?: \S")


def _everything_said(parameter: Parameter) -> str:
    shown = {key: parameter.schema.get(key) for key in ("title", "default", "examples")}
    return fold(f"{' '.join(parameter.words)} {parameter.said} {compact(shown)[:500]}")


def _evidence(parameter: Parameter) -> str:
    kind = " or ".join(sorted(parameter.types)) or "no type"
    said = quoted(parameter.said) if parameter.said else "not explained"
    return f"{parameter.name[:80]} ({kind}): {said}"


def _readable(subject: Subject) -> list[Parameter]:
    """In a language that we cannot read, any note may hold the missing unit."""
    return [each for each in subject.parameters if not each.choices] if subject.language else []


@Definition(
    "P301",
    "warning",
    [example("list_orders", "List orders.", since="The earliest order date")],
    [example("list_orders", "List orders.", since={"type": "string", "format": "date"})],
).on_tool
def date_without_format(subject: Subject, report: ToolReport) -> Iterator[Problem]:
    """A date or time has no stated format.

    The model will send "2026-03-01", "03/01/2026" or "yesterday". A `format`, a `pattern`, a sample
    value or a format named in the description all count.
    """
    for parameter in _readable(subject):
        name = " ".join(parameter.words)
        dated = _DATE_NAME.search(name) or (name == "data" and subject.language == "pt")
        if not (dated or _DATE_NOTE.match(fold(parameter.description))):
            continue
        if parameter.types - _NUMBERS - {"string"} or {"format", "pattern"} & {*parameter.schema}:
            continue
        said = f"{_everything_said(parameter)} {subject.folded}"
        if not _DATE_FORMAT.search(said) and not (
            parameter.types & _NUMBERS and _TIME_UNIT.search(said)
        ):
            yield Problem(
                f"`{parameter.name}` is a date or time with no stated format.",
                'Set `"format": "date"` or `"date-time"`, or name the format and the time zone.',
                _evidence(parameter),
                parameter.name,
                # The timestamp of a thing is copied from an earlier result, in whatever format.
                minor="timestamp of" in fold(parameter.description),
                cause=parameter.name,
            )


@Definition(
    "P302",
    "warning",
    [example("refund_order", "Refund an order.", amount={"type": "number"})],
    [
        example(
            "refund_order",
            "Refund an order.",
            amount={"type": "integer", "description": "In cents of the order's currency"},
        )
    ],
).on_tool
def amount_without_currency(subject: Subject, report: ToolReport) -> Iterator[Problem]:
    """A sum of money has no currency or unit.

    12 may be dollars, euros or cents, and a wrong guess moves real money. A `currency` parameter
    beside it counts.
    """
    for parameter in _readable(subject):
        words = {*parameter.words[-1:], *parameter.words[:1]}
        if not words & (_MONEY | _MAYBE_MONEY) or parameter.types - _NUMBERS - {"string"}:
            continue
        if parameter.words[-1] not in {*_MONEY, *_MAYBE_MONEY, "min", "max"}:
            continue
        beside = " ".join(word for each in subject.parameters[:100] for word in each.words)
        said = f"{_everything_said(parameter)} {' '.join(subject.name_words)} {subject.folded}"
        near = fold(f"{parameter.said} {subject.name} {subject.facts.opening}").replace("_", " ")
        numeric = parameter.types & _NUMBERS or "amount" in words
        is_money = words & _MONEY or (numeric and _ABOUT_MONEY.search(near))
        if is_money and not _CURRENCY.search(f"{said} {beside}"):
            yield Problem(
                f"`{parameter.name}` is a sum of money with no currency.",
                "Name the currency and its unit (whole or cents), or add `currency`.",
                _evidence(parameter),
                parameter.name,
                cause=parameter.name,
            )


@Definition(
    "P303",
    "warning",
    [example("wait_for_job", "Wait for a job.", timeout={"type": "number"})],
    [example("wait_for_job", "Wait for a job.", timeout_seconds={"type": "number"})],
).on_tool
def duration_without_unit(subject: Subject, report: ToolReport) -> Iterator[Problem]:
    """A duration has no unit.

    Seconds and milliseconds are equally common, so half of all guesses are wrong by a thousand.
    """
    for parameter in _readable(subject):
        if not _DURATION_NAME.search(" ".join(parameter.words)) or "format" in parameter.schema:
            continue
        if not parameter.types <= _NUMBERS | {"string"} or "pattern" in parameter.schema:
            continue
        beside = any("unit" in each.words for each in subject.parameters[:100])
        # With one number to explain, a unit anywhere in the purpose is its unit.
        said = f"{_everything_said(parameter)} {fold(subject.facts.opening)}"
        if not beside and not _TIME_UNIT.search(said):
            # Nobody waits 5000 seconds, so a large sample value shows the unit.
            shown = bool(re.search(r"\b\d+000\b", said))
            unit = "milliseconds" if shown else "seconds"
            yield Problem(
                f"`{parameter.name}` is a duration with no unit.",
                f'Name the unit in its description, such as "in {unit}", or in its name.',
                _evidence(parameter),
                parameter.name,
                minor=shown,
                cause=parameter.name,
            )


@Definition(
    "P304",
    "warning",
    [example("list_orders", "List orders.", status="One of open, paid or shipped")],
    [example("list_orders", "List orders.", status={"enum": ["open", "paid", "shipped"]})],
    strict=True,
).on_tool
def choices_not_in_schema(subject: Subject, report: ToolReport) -> Iterator[Problem]:
    """The prose lists a parameter's values, but the schema takes any string.

    An `enum` constrains the model as it writes, and lets a wrong value be refused before the call.
    A list of samples ("e.g.", "such as") is not a list of choices.
    """
    for parameter in _readable(subject):
        if parameter.types != {"string"} or "pattern" in parameter.schema:
            continue
        if values := choices_in_prose(parameter):
            yield Problem(
                f"`{parameter.name}` has a fixed set of values in prose, but no `enum`.",
                f'Add `"enum": {compact(values)}`.',
                _evidence(parameter),
                parameter.name,
                cause=parameter.name,
            )


def choices_in_prose(parameter: Parameter) -> list[str]:
    likely = bool(_CHOICE_NAMES.intersection(parameter.words[-1:]))
    return _choices_in(parameter.description, likely) or _choices_in(parameter.note, likely)


def _choices_in(text: str, likely: bool) -> list[str]:
    """Bare words are values only after "one of", or for a name such as `status`."""
    folded = fold(text[:600])
    if _OPEN_LIST.search(folded):
        return []
    for found in _CHOICES.finditer(folded):
        stated = re.sub(r" \([^()]*\)", "", text[found.start("values") : found.end("values")])
        values = [value.strip("'\"` ") for value in re.split(_OR, stated)]
        is_quoted = len(re.findall("['\"`]", stated)) >= 2 * len(values)
        announced = len(found["lead"]) > 4
        plain = not _NOT_VALUES.search(fold(stated)) and "default" not in values
        listing = "|" in stated or (len(values) > 2 and found["lead"].startswith(":"))
        if is_quoted or (plain and (announced or listing or likely)):
            return values
    return []


@Definition(
    "P305",
    "warning",
    [example("get_user", "Get a user.\nArgs:\n  ctx: The request context\n  id: The login", id="")],
    [example("get_user", "Get a user.\nArgs:\n  id: The login", id="")],
).on_tool
def parameter_not_in_schema(subject: Subject, report: ToolReport) -> Iterator[Problem]:
    """The description documents a parameter that the schema does not have.

    It is often a framework's own argument that leaked from a docstring, or one that was renamed.
    A model that sends it is refused or ignored.
    """
    entries = [
        (entry[1], text)
        for part, text, headed in subject.statements
        if part == "parameters" and headed and (entry := _ENTRY.match(text))
    ]
    if not entries or not subject.lists_parameters:
        return
    schema = subject.tool.input_schema
    declared = {name for node in nodes(schema) for name in as_object(node.get("properties"))}
    # A bullet under a parameter is more often one of its values or keys.
    bullets_are_parameters = all(text[0] in "-*" for _, text in entries[:1])
    phantoms = {
        name: text
        for name, text in entries
        if name not in declared
        and (text[0] not in "-*" or (bullets_are_parameters and "_" in name))
    }
    if phantoms:
        yield Problem(
            f"The description documents {listed(list(phantoms))}, which the schema does not have.",
            "Take it out of the description, or add it to the schema.",
            quoted(next(iter(phantoms.values()))),
            cause=" ".join(phantoms),
        )
