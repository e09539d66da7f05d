"""Which component each piece of a description claims to be. Whether it is, `facts` decides."""

import re
from collections.abc import Iterator

from toolsift.authoring.lint.reading.implied import implied_part
from toolsift.authoring.lint.reading.words import Vocabulary
from toolsift.catalog.cues import asserted, cue, cued_part, fold
from toolsift.catalog.prose import Statement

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
