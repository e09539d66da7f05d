"""The wording that marks each part of a description, in English, Portuguese and Spanish.

Every pattern is matched against `fold`ed text, and none repeats without a bound.
"""

import re
from functools import cache

from toolsift.text.words import fold

_IT = r"(?: (?:this|the) (?:tool|function)| this| it)?"
_ESTA = r"(?:-[oa]|l[oa])?(?: esta (?:ferramenta|herramienta))?"
_WHEN = r"(?: (?:quando|cuando|para|se|si))?"

# A label only names its part, so a card leaves it out. Negations come first.
LABELS = {
    "avoid_when": rf"(?:do not|don'?t|never) use{_IT}(?: (?:when|for|if|to))?"
    rf"|when (?:not to use|to avoid){_IT}|not (?:recommended |suitable )?for"
    rf"|avoid(?: (?:when|for|if))?|(?:nao|no)(?: l?[oa])? (?:us|utili[zc])(?:es?|ar){_ESTA}{_WHEN}"
    rf"|(?:quando nao|cuando no) (?:usa|utiliza|usar|utilizar|usa-l[oa]){_ESTA}"
    rf"|evit(?:e|ar?){_WHEN}",
    "use_when": rf"use{_IT} (?:when|for|to|if)(?: you(?: need to| want to)?)?|when to use{_IT}"
    r"|(?:best|ideal|good|useful) for|util para|use ?cases?"
    r"|(?:usage )?(?:guidance|guidelines)|casos? de uso"
    rf"|(?:us[ea]r?|utili[zc][ea]r?){_ESTA} (?:quando|cuando|para|se|si)|diretrizes|pautas"
    rf"|(?:quando|cuando) (?:usar|utilizar|usa-l[oa]){_ESTA}",
    "limitations": r"(?:known )?limitations?|limits?|constraints?|restrictions?|caveats?"
    r"|limita(?:cao|coes|cion|ciones)|limites?|restri(?:coes|cciones)",
    "parameters": r"parameters?|params|args|arguments?|inputs?|parametros?|argumentos?|entradas?",
    "output": r"returns?|outputs?|response|results?|retorna|retorno|saida|devuelve|devolve|salida"
    r"|resultados?|resposta|respuesta",
    "examples": r"examples?|exemplos?|ejemplos?",
    "purpose": r"purpose|description|summary|overview|what it does|objetivo|proposito|finalidade?"
    r"|descricao|descripcion|resumo|resumen",
    "details": r"notes?|hints?|tips?|details|usage|notas?|observacoes|uso",
}

# Any other heading says something of its own ("Required parameters", "Errors"), so it is kept.
TOPICS = {
    "examples": r"\b(?:examples?|exemplos?|ejemplos?)\b",
    "avoid_when": r"\b(?:not|never|don't) (?:to )?use\b|\b(?:nao|no) (?:use|usar|uses)\b",
    "use_when": r"\b(?:when to|use (?:this|it|when)|use cases?|usage (?:tips|guid)|quando usar"
    r"|cuando usar)",
    "limitations": r"\b(?:limitations?|limits|constraints|restrictions|warnings?|caution|scope"
    r"|prerequisites?|requirements|mistakes|guardrails|requisitos|avisos?|advertencias?"
    r"|alcance|escopo)\b",
    "parameters": r"\b(?:parameters|params|args|arguments|parametros|argumentos)\b",
    "output": r"\b(?:returns?|output|response|raises|errors?|each result|retorna|devuelve|erros"
    r"|errores)\b",
}

_USE = r"(?:use|usa|utilize|utiliza|utilice|prefira|prefiere|prefiera|chame|llama|llame|recurre a)"
_OTHER = r"(?!this\b|it\b|est[ae]\b|the \S{1,40} (?:param|arg|option|flag))"
_A_TOOL = r"[`'\"]?[a-z][a-z0-9]{0,30}[_-][a-z]"

CUES = {
    "avoid_when": r"\b(?:do not|don't|never|(?:should|must) ?(?:not|n't|never)) (?:be )?"
    r"(?:use|call|invoke|pick|choose|reach for|rely on)"
    r"|\b(?:use|prefer|call|see|try)\b.{1,70} instead\b(?! of)|\binstead,? (?:use|call)\b"
    r"|(?:^|\bis |'s |\bbut |, )not (?:for|to|when|if|intended|suitable|suited|meant|designed"
    r"|the (?:right )?tool)\b|\bisn't (?:for|meant|intended|the)\b|\bwrong (?:tool|choice)\b"
    r"|^(?:avoid|skip (?:it|this))\b"
    rf"|^(?:for|to|if|when|otherwise)\b[^,]{{0,90}},? (?:use|call|prefer|see|try) {_A_TOOL}"
    rf"|^(?:for|to) [^,]{{1,80}}, (?:use|call|prefer) {_OTHER}"
    rf"|^(?:use|prefer|see|call) {_A_TOOL}\S{{0,60}} (?:for|if|when)\b"
    r"|\b(?:is (?:the )?(?:better|right) (?:choice|tool|fit)|is better\b)"
    r"|(?:^|, )(?:e |y |mas |pero )?(?:nao|no) para\b|\b(?:nao|no|nunca) (?:l?[oa] |se )?"
    r"(?:uses?|usar|utilizes?|utilices?|chame|llames?|serve"
    r"|sirve|deve ser usad[oa]|debe (?:usarse|utilizarse)|(?:e|es) (?:para|indicad|adequad|adecuad)"
    r"\w{0,2})\b|\ben su lugar\b|\bem vez d(?:isso|el[ea])\b|^evit[ea](?:l[oa])?\b"
    rf"|^(?:para|se|si|caso|quando|cuando)\b[^,]{{0,90}},? {_USE} {_A_TOOL}",
    "use_when": r"(?:^|[,;:] |\b(?:and|so|should|must|can) )(?:only |always )?"
    r"(?:use|call|prefer|choose|pick|run|invoke|try|reach for|turn to) "
    r"(?:this|it|when|whenever|for|to|if|after|before|only|once|first)\b"
    r"|\b(?:useful|ideal|best|perfect|great|good|helpful|handy|suitable|suited|essential|intended"
    r"|meant|appropriate|recommended|right (?:tool|choice|one))(?: used)? (?:for|when|if|to)\b"
    r"|\b(?:should|must|can|to) (?:only |always )?be (?:used|called)\b|^used (?:when|for|to)\b"
    r"|^(?:this|it)(?: tool)?(?: is|'s) (?:for|the (?:tool|one) (?:for|to))\b"
    r"|\b(?:helps|fits|applies|shines|comes in|is needed) (?:when|if)\b"
    r"|^(?:when|if|whenever|quando|cuando|s[ei]) [^,]{1,120}, (?:this|esta)\b|\bstart here\b"
    r"|(?:^|[,;] )(?:use|utilize|usa|utiliza|utilice|chame|llam[ae]|escolha|elige|prefira|recorra"
    r"|recurr[ea])(?:-[oa]|l[oa]| a el+a)?(?: (?:apenas|somente|solo|so|sempre|siempre))?"
    r"(?: (?:est[aeo]|isto|isso|quando|cuando|que|para|se|si|antes|depois|apos|despues|tras|ao"
    r"|al)\b|$)"
    r"|\b(?:util|ideal|indicad[oa]|adequad[oa]|adecuad[oa]|recomendad[oa]|pensad[oa]|serve|sirve"
    r"|conviene(?: usarl[oa])?|(?:usad|utilizad|chamad)[oa]|usarse|se (?:usa|utiliza))"
    r" (?:para|quando|cuando|se|si|antes)\b",
    "examples": r"^(?:for example|for instance|e\.g\.|por exemplo|por ejemplo|ex\.?:)"
    r"|^[\w.-]{1,64}\(.{0,200}\)\.?$|^[{\[] ?[\"{]|^>>> ",
    "parameters": r"^(?:[-*•] |the |o |el )?[`'\"*]{0,2}[a-z]\w{0,30}_\w{1,40}[`'\"*]{0,2}"
    r"(?: ?\([^)]{1,40}\))?(?::| - | (?:is|must|e|es|deve|debe) )"
    r"|^(?:the|use the|set the|o|el) (?:\S{1,40} )?(?:param(?:eter|etro)|argumento?)\b",
    "limitations": r"\b(?:(?:does|do|will|can|is|are|may|has|have) ?(?:not|n't)|can't|won't|never"
    r"|not (?:supported|included|returned|available)|unsupported|(?:limited|restricted) to|capped"
    r"|at most|max(?:imum)?(?: of)? \d{1,9}|no more than|rate.limit\w{0,3}|irreversibl[ey]"
    r"|(?:is|are) (?:\w{1,12} )?(?:excluded|omitted|ignored|skipped|truncated|rejected|refused"
    r"|left out|cut|delayed|permanent|final)|excludes|omits|ignores|expires?|(?:will )?fails? (?:if"
    r"|when|for|on|unless)|will fail|lags?|with caution|be careful|only|nothing|at best"
    r"|and (?:requires|needs)|(?:access|permissions?|scopes?|key|token|login) (?:is|are) required|"
    r"no (?:access|support|way)|there (?:is|are) no"
    r"|out of (?:date|scope)|may be (?:stale|incomplete|missing)|up to \d{1,9}|stops? (?:at|after)"
    r"|(?:limit|cap|quota) (?:is|of)|(?:are|is) (?:missing|hidden|invisible|unavailable))\b"
    r"|\b(?:is|are|be|gets?) (?:lost|dropped|discarded|refused|rejected|needed|overwritten|cut"
    r"|truncated|ignored|skipped|omitted|excluded)\b|\bsupported (?:formats|types|languages)"
    r"|\b(?:(?:older|newer|larger|longer|bigger|more) than|beyond|ma[i]?s de|acima de) \d"
    r"|\b(?:last|past|ultim[oa]s) \d{1,4} [a-z]|\bha(?:s|ve) to be\b"
    r"|\b(?:at least|exactly) one of\b|\b(?:constrains|restricts|limits) (?:the )?results\b"
    r"|\btimes? out\b|\bread-only\b|\blimite (?:e|es|de)\b|\bse (?:cortan|truncan|omiten|pierden?)"
    r"|^(?:(?:it|this|this tool|the tool) )?(?:requires?|needs|no \w|must\b)"
    r"|\b(?:nao|nunca|no maximo|como maximo|maximo de|limitad[oa]s? a|limita-se|se limita|apenas"
    r"|somente|solo|solamente|unicamente|irreversivel|exclui|excluye|omite|ignora|falha se|falla si"
    r"|(?:ficam?|quedan?) (?:de )?f(?:o|ue)ra|caducan?|expiram?|definitiv[oa]|exige|requer"
    r"|requiere|(?:ate|hasta) \d{1,9}|(?:sao|son) (?:ignorad|omitid|excluid|truncad)[oa]s)\b"
    r"|\bno (?:se |l[oa]s? )?(?:devuelve|incluye|admite|puede|soporta|muestra|cubre|funciona"
    r"|permite|busca|modifica|acepta|envia|contiene|tiene|lee|es|esta|son|hay|aparece|llega|guarda"
    r"|borra|trae|sirve|ve|da|lista|indexa|procesa|detecta|reconoce|realiza|hace|crea|cambia)n?\b"
    r"|^(?:so|requer|requiere|exige|sem|sin)\b|\bso (?:funciona|cobre|retorna|aceita|inclui)",
    "output": r"^(?:(?:it|this|this tool|the tool|ela|ele) )?(?:also |will )?(?:returns?|outputs?"
    r"|yields|responds|replies|gives|retorna|devuelve|devolve|responde|traz|entrega)\b"
    r"|^(?:the |each |a |o |la |el |cada )?(?:respons|result|output|reply|answer|respost|respuest"
    r"|saida|salida)\w{0,4} (?:is|are|has|holds|includes?|contains?|lists|gives|comes?|e|es|inclu"
    r"|cont|traz|trae)|^you (?:get|receive)\b|\b(?:is|are) returned\b",
}

_CONDITION = re.compile(r"\b(if|when|whenever|quando|cuando|si|caso) [^,;]+")


@cache
def cue(part: str) -> re.Pattern[str]:
    # No cue starts inside a word. Saying so once spares most positions every alternative.
    return re.compile(f"(?<![a-z](?=[a-z ]))(?:{CUES[part]})")


def cued_part(sentence: str) -> str | None:
    """The part that a sentence's own wording puts it in."""
    folded = fold(sentence)
    if cue("output").match(folded):
        return "output"
    found = (part for part in CUES if cue(part).search(asserted(folded, part)))
    return next(found, None)


def asserted(folded: str, part: str) -> str:
    """The text in which to look for a part's cue. "If you cannot..." states no limitation."""
    return _CONDITION.sub(r"\1", folded) if part == "limitations" else folded
