"""Wording that implies a limit or a situation without any of the card's cues.

These are looser than the cues, so they move no text on a card. They only let a sentence that would
count as behaviour claim a component as well, and it must still earn it.
"""

import re

from toolsift.catalog.cues import asserted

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
