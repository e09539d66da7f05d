"""Which component each piece of a description claims to be, by a cue or by implication.

Whether it is one, `facts` decides.
"""

import re
from collections.abc import Iterator

from toolsift.authoring.lint.reading.vocabulary import Vocabulary
from toolsift.catalog.card import Statement
from toolsift.catalog.cues import asserted, cue, cued_part
from toolsift.text.words import fold

_NUMBER = (
    r"(?:\d[\d,.]{0,9}|an?|one|two|three|four|five|six|seven|eight|nine|ten|twelve|fifteen|twenty"
    r"|thirty|sixty|ninety|a few|several|uma?|una?|dois|duas|dos|tres|quatro|cuatro|cinco|seis|sete"
    r"|siete|oito|ocho|dez|diez|quinze|quince|vinte|veinte|trinta|treinta)"
)
_UNIT = (
    r"(?:(?:business |working )?(?:second|minute|hour|day|week|month|year)s?|[kmg]i?b"
    r"|(?:mega|kilo|giga)?bytes|(?:segundo|minuto|hora|dia|semana|ano)s?|mes(?:es)?)"
)
_LIMITS = {
    "a bound in time or size": r"(?:after|within|for|until|to|by|than|over|under|above|below|every"
    rf"|back|apos|depois de|tras|despues de|em|en|com|con|por|durante|ate|hasta|cada"
    rf"|a los) {_NUMBER}"
    rf"[ -]?{_UNIT}\b|{_NUMBER} \w{{1,12}} (?:per|a|an|por|al) (?:{_UNIT}|call|request)\b"
    rf"|{_NUMBER} {_UNIT} (?:old|late|behind|back|ago)\b",
    "something is lost or ends": r"(?:disappear|vanish|lapse|lack|miss(?:es|ing)|abort|throttl"
    r"|(?:causes?|raises?|throws?|gives?|is) an error|loses?\b|pierden?\b|perdem?\b|overrid"
    r"|overwrit|discard|truncat|reject|refus|forbid|prohibit|stops? working|goes stale|no longer"
    r"|lasts? (?:until|for|only)|valid (?:until|for)|replaces? (?:all|any|the (?:whole|entire))"
    r"|(?:is|are|be|gets?) (?:\w{1,12}ly )?(?:killed|stripped|blocked|disabled|denied|purged|erased"
    r"|wiped|removed|cancell?ed|terminated|rounded|flattened|sampled|redacted|masked|cached|absent)"
    r"|rechaz|rejeit|recusad|descart|desaparec|sobr?e?scre|sobr?e?scri|vence|deja de|deixa de"
    r"|se (?:cancela|elimina|borra|bloquea|interrump))",
    "the result may mislead": r"(?:inaccurate|approximate|outdated|unreliable|unverified"
    r"|best.effort|(?:may|might|can|could) (?:\w{1,12}ly )?(?:differ|miss|lag|omit|take (?:up|a"
    r"|sev)"
    r"|be (?:slow|wrong|empty|partial|large|off|inexact))|incomplet|aproximad[oa]|imprecis[oa]"
    r"|desa[ct]+ualizad[oa]|retraso|atraso)",
    "an obligation": r"(?:must (?:already |first )?(?:be|have|exist|belong)|(?:is|are) required"
    r"|needs? to (?:be|have|exist)|will need|e (?:preciso|necessario|obrigatorio)|hay que"
    r"|es (?:necesario|obligatorio)|precisam?|necesitan?|de[vb]e[mn]? (?:estar|ter|tener"
    r"|existir))\b",
    "a threshold": rf"(?:above|below|under|over|beyond|exceed\w{{0,3}}|acima de|abaixo de"
    rf"|por encima de|por debajo de|menos de|(?:superior|inferior)(?:es)? a) (?!an? "
    rf"|u[mn]a? ){_NUMBER}\b"
    r"|(?:is|are) (?:beyond|outside|out of)\b|(?:como mucho|a lo sumo|no minimo|como minimo)\b"
    r"|(?:at least|a minimum of|at a time|por vez|a la vez|de cada vez)\b",
    "a hedge": r"(?:sometimes|occasionally|often|rarely|seldom|might|[ao]s vezes|a veces|nem sempre"
    r"|(?:is|are) (?:\w{1,12} )?(?:wrong|late|slow|stale|thin|poor|sparse|patchy|limited|partial)"
    r"|(?:pode|puede)[mn]? (?:demorar|tardar|falhar|fallar|variar|faltar|estar|vir|venir))\b",
    "something goes on, or stops": r"(?:(?:is|are|will|may|can) still|remains?|stays|continuam"
    r"|continues? to|keeps? (?:their|its|\w{2,20}ing)"
    r"|siguen?|permanece[mn]?|(?<=\w )stops? \w{1,20}ing|ha(?:s|ve) to)\b",
    "a denial": r"no (?:se|l[oa]s?|les?) \w|(?<=\w )no \w{2,20}(?:an|en)\b|(?:ningun|nenhum"
    r"|jama[i]?s)"
    r"|(?:is|are) (?:un\w{3,20}(?:ed|able)|impossible)\b",
    "something is held back": r"(?:(?:filtered|screened|kept|left) out|(?:stays?|are|is) private"
    r"|(?:fica|queda|sao|son|esta)[mno]? (?:ocult|escondid|bloquead|indisponi|de fora))",
    "a need or a count": rf"(?:(?:needs?|requires?|takes?) {_NUMBER} |{_NUMBER} times\b"
    r"|(?:can|may) be \w{3,20}ed (?:once|twice)\b)",
    "an exception": r"(?:unless|except|excluding|neither|exceto|excepto|salvo|a menos que"
    r"|(?:has|have|carr(?:y|ies)|contains?|includes?|gives?|offers?|holds?|returns?) no)\b",
}
_SITUATIONS = (
    r"(?:fall back (?:to|on)|resort to|opt for|go (?:with|for)|select|employ) (?:this|it)\b"
    r"|(?:can|may) (?:also )?be used (?:for|to|when)\b|you can use (?:it |this )?(?:to|for|when)\b"
    r"|^(?:typically|usually|normally|often|commonly|mainly) (?:used|called|run|needed|the first)\b"
    r"|^(?:most |especially )?(?:useful|ideal|best(?: used)?|good|helpful|handy|suitable|needed"
    r"|appropriate"
    r"|relevant|util|indicad[oa]|adequad[oa]|adecuad[oa]) (?:before|after|at|during|while|once|in"
    r"|as|on|antes|depois|despues|durante|em|en|ao|al|n[oa]|tras|apos)\b"
    r"|(?:this|it) is (?:the (?:one|tool|call)|what|your)\b|(?:used|usad[oa]|utilizad[oa]"
    r"|usarse) (?:em|en|in|no) (?:caso de|case of)\b"
    r"|^(?:use|usa|utilize|chame)(?:-[oa]|l[oa])? (?:assim que|logo que|en cuanto|tan pronto)\b"
    r"|^do (?:this|it) (?:before|after|when|once|if|first)\b"
    r"|^(?:designed|made|built|aimed|reserved) (?:for|at)\b|^reserve (?:this|it)\b"
    r"|(?:first|last|next|final) (?:step|resort)\b|(?:way to go|go-to|worth (?:call|us|try"
    r"|runn)ing)\b"
    r"|(?:must|should) (?:call|use) [^.]{0,60}\b(?:if|when|before|after)\b"
    r"|^(?:use|call|run) (?:at|during|as|on|in)\b|(?:primeiro|primer|ultimo) (?:passo|paso|recurso)"
    r"|^(?:empleal[oa]|elige?l[oa]|invocal[oa]|ejecutal[oa]|acione|execute-[oa]|opt[ea] por)\b"
    r"|(?:bo[am]|buen[oa]|otim[oa]|feit[oa]|hech[oa]) (?:opcao |opcion )?(?:para|quando|cuando)\b"
)
_IMPLIED = {
    "use_when": re.compile(rf"\b(?:{_SITUATIONS})"),
    "limitations": re.compile(rf"\b(?:{'|'.join(_LIMITS.values())})"),
}


def implied_part(folded: str) -> str | None:
    found = (part for part, pattern in _IMPLIED.items() if pattern.search(asserted(folded, part)))
    return next(found, None)


CAP = re.compile(r"\b(?:up to|at most|max\w{0,4}|first|last|ate|hasta|ultim[oa]s) (?:\w{1,3} )?\d")
_STATED_CAP = re.compile(r"\b(?:at most|no more than|maximum of|no maximo|como maximo) \d")
_CLAIMS = ("avoid_when", "use_when", "limitations", "output")
_CLAUSE = re.compile(
    r"; | [-–—]{1,2} |,? (?=(?:but|though|mas|pero|porém) )"
    r"|, (?=and it |not (?:for|to) |(?:não|no) para )"
)
_CONJUNCTION = re.compile(r"(?:and|though|mas|pero|porem|but(?! not)) ")
_CAPITALISED = re.compile(r"(?<=[\w)]) (?=([A-ZÉÚ][a-zà-ú]{0,12}) [a-z])")
_RETURNS = re.compile(
    r"(?:\b(?:and|then|e|y)|,) (?:returns?|retorna|devolve|devuelve)\b|\breturning"
    r"|,? (?:including|with (?:its|their)|incluindo|incluyendo) "
)
_CONDITION = re.compile(r"\b(?:when|whenever|if|after|before|quando|cuando|antes|depois|despues)\b")
_STATUS = re.compile(r"[1-5]\d\d: ")
_RESULT_IS = re.compile(r"(?:\w{1,4} )?(?:result|respons|respost|respuest|output|saida|salida)")
_ERRORS = re.compile(r"(?i)errors?\b[\w ]{0,20}:$")
_BY_WHOM = re.compile(r"\b(?:can|to) be (?:used|called) by\b(?!.*\b(?:when|if|to)\b)")
_ONLY_USE = re.compile(r"only (?:use|call) (?:this tool |this |it )?(?:when|if)\b")
_ONLY = re.compile(r"\b(?:only|apenas|somente|solo|never|no more than)\b")
_REDIRECTS = re.compile(
    r"\b(?:use|call(?:ing)?|prefer|better|instead|see|usa|prefi\w{2,4}|run|existe|belongs?|leave|pick|chame|llam[ae])\b"
)


def split_opening(text: str, vocabulary: Vocabulary) -> tuple[str, list[Statement]]:
    """The purpose proper, and whatever else its sentence goes on to say."""
    rest = []
    # Text added to a line that has no full stop: "Get orders This tool is..."
    for gap in _CAPITALISED.finditer(text):
        kind = vocabulary.classify(fold(gap[1]))[1]
        is_sentence = kind == "generic" and text.count(" ", gap.end()) >= 3
        in_a_name = kind == "empty" and text[: gap.start()].rpartition(" ")[2].istitle()
        if (is_sentence or kind in ("function", "empty", "praise")) and not in_a_name:
            text, rest = text[: gap.start()], [_sorted(text[gap.end() :])]
            break
    text, *clauses = _CLAUSE.split(text, maxsplit=1)
    rest = [*map(_sorted, clauses), *rest]
    folded = fold(text)
    if returns := _RETURNS.search(folded):
        rest.insert(0, Statement("output", text[returns.start() :], True))
    if suited := cue("use_when").search(folded):
        # In "Use this to find an order when its id is lost", the guidance starts at "when".
        guidance = suited if suited.start() else _CONDITION.search(folded)
        if guidance:
            rest.insert(0, Statement("use_when", text[guidance.start() :], True))
            text = text[: guidance.start()]
    return text, rest


def _sorted(text: str) -> Statement:
    return Statement(cued_part(text) or "details", text, False)


def claims(statement: Statement, *, names_tool: bool, has_output: bool) -> Iterator[Statement]:
    """A heading makes one claim. One sentence of free prose may make several."""
    part, text, headed = statement
    if part == "output" and (_is_limit(fold(text), has_output) or _confines(statement)):
        yield Statement("limitations", text, False)
    if part == "output" and (_STATUS.match(text) or _ERRORS.match(text)):
        return  # A list of error codes says nothing of what comes back.
    if part == "use_when" and not headed and _BY_WHOM.search(text):
        return
    if part == "limitations" and headed and _ONLY_USE.match(fold(text)):
        yield Statement("use_when", text, True)
    clauses = [text] if headed else _CLAUSE.split(text)
    if headed or (len(clauses) == 1 and part in _CLAIMS):
        yield statement
        return
    for position, clause in enumerate(clauses):
        folded = fold(clause)
        folded = folded[joint.end() :] if (joint := _CONJUNCTION.match(folded)) else folded
        if part == "output" and not position:
            claim = part
        elif names_tool and "_" in folded and _REDIRECTS.search(folded) and len(folded) < 200:
            claim = "use_when" if cue("use_when").match(folded) else "avoid_when"
        elif len(clauses) == 1 and part != "parameters":
            claim = "details"  # The parser has looked for every cue.
        else:
            found = (each for each in _CLAIMS if cue(each).search(asserted(folded, each)))
            claim = next(found, "details" if part == "purpose" else part)
        yield Statement(claim, clause, False)
        if claim == "details" and (implied := implied_part(folded)):
            yield Statement(implied, clause, False)


def _is_limit(output: str, has_output: bool) -> bool:
    """Whether a statement about the result is there to say what the result lacks."""
    if _STATED_CAP.search(output):
        return True
    if CAP.search(output):
        return has_output or ("up to" not in output and "," not in output and output.count(" ") < 8)
    return bool(_ONLY.search(output[:60]))


def _confines(output: Statement) -> bool:
    """In "Results are capped at 20", the result is only the subject of a limit."""
    folded = fold(output.text)
    if output.headed or not _RESULT_IS.match(folded):
        return False
    return bool(cue("limitations").search(folded)) or implied_part(folded) == "limitations"
