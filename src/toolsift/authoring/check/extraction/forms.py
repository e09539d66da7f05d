"""The forms that a demand takes in English. Each pattern captures the `thing` that is wanted."""

import re

from toolsift.authoring.check.extraction.words import either
from toolsift.text.verbs import MAKING_VERBS, OTHER_VERBS

VERB = either(f"{MAKING_VERBS} {OTHER_VERBS}")
_DONE = (
    r"(?:\w+ed|set(?: up)?|run|made|done|written|given|chosen|taken|paid|drawn|sent|built"
    r"|found|on file|on record)"
)
_STOPPED = either(
    r"""cannot can't can_not couldn't could_not unable won't not never don't blocked? blocks locked
    disabled unavailable paused held hold halted stuck refus\w+ reject\w+ fail\w* denied gated
    impossible stays? remains? wait\w* nothing no pending suspended deferred frozen closed"""
)
_LACKING = either(
    """required(?!_reading) needed mandatory necessary compulsory obligatory essential expected
    missing absent invalid expired stale outdated out_of_date outstanding overdue incomplete unsaved
    unsigned unapproved unset lacking pending awaited due"""
)
_BE = r"(?:is|are|was|were|will be|remains?|has|have|seems? to be|appears? to be)"
_STILL = r"(?:(?:still|also|now|first|currently|always|yet) )*"
_THING = r"(?P<thing>.+)"
_SUBJECT = r"(?:^|[,:(] ?|\b(?:because|since|that|when) )(?P<thing>(?:(?! because )[^,:(])+?)"

# The first that matches names the thing, so the more telling forms come first.
FORMS = [
    re.compile(form, re.I)
    for form in (
        rf"\b{_STOPPED}\b.*?\b(?:until|unless|without|(?<=\w )pending) {_THING}",
        rf"\bonly\b.*?\b(?:after|once|when|if|with) {_THING}",
        rf"^(?:without|until|unless) {_THING}",
        r"^(?:once|after|as soon as|when) (?P<thing>[^,]+),.*\b(?:can|may|able|unlock|possible)",
        rf"\b(?:unlock\w*|available|possible|allowed|enabled|opens?|resumes?|can|may)\b.*?"
        rf"\b(?:once|after|as soon as|provided that) {_THING}",
        rf"\b(?:next (?:step|action|thing)|(?:what|all that) remains|(?:what|that)(?: is|'s) left"
        rf"|prerequisite|precondition|step left|remaining step)\b[^,:]*? (?:is|are) {_THING}",
        rf"\b(?:missing )?required (?:field|parameter|argument|property|input|file)s?"
        rf"(?: is missing| missing)?:? (?!is\b|are\b|all\b){_THING}",
        rf"\b(?:you|we|callers?|clients?|agents?|users?|someone)(?:'ll| will)? {_STILL}"
        rf"(?:must|ha(?:ve|s) to|needs?|should|ought to|are (?:required|expected) to) {_THING}",
        rf"\b(?:must|has to|have to|needs? to) {_STILL}(?:have|include|carry|be preceded by"
        rf"|be accompanied by|be backed by) {_THING}",
        rf"\bthere (?:must|has to|needs to) be {_THING}",
        rf"^(?P<thing>[^,:]+? (?:must|has to|needs to) {_STILL}{VERB} .+)",
        rf"{_SUBJECT} {_STILL}(?:must|ha(?:s|ve)(?: yet)? to|needs? to|should|remains? to) {_STILL}"
        rf"(?:(?:be|have been) (?:{_DONE}|present|in place|available|valid)|exist|come|precede)\b",
        rf"\b(?:requires?|needs?|expects|demands|depends (?:up)?on|relies on|calls for|lacks?"
        rf"|presupposes|awaits|awaiting|wait(?:s|ing) (?:for|on)|(?:blocked|held up) (?:by|on)"
        rf"|gated (?:on|by|behind)|(?:contingent|conditional|dependent) (?:up)?on|subject to"
        rf"|{_BE} {_STILL}(?:missing|pending)(?= an? | the | its ))\b {_THING}",
        rf"{_SUBJECT} {_BE} {_STILL}(?:an? (?:\w+ )?(?:prerequisite|precondition|requirement|must)"
        rf"|the next step|a required|{_LACKING})\b",
        rf"\b(?:you|we) (?:have not|haven't|did not|didn't|do not|don't|have yet to) {_THING}",
        rf"{_SUBJECT} (?:{_BE}(?: not|n't| never) {_STILL}(?:been )?(?:{_DONE}|valid|present)"
        rf"|do(?:es)?(?: not|n't) {_STILL}exist|(?:could |can)not be found|comes? first)\b",
        rf"\b(?:(?:could not|couldn't|cannot|can't|unable to|did not) (?:find|locate|load)"
        rf"|there(?:'s| is| are) {_STILL}no|(?:has|have|found) no|(?:nobody|no one) has"
        rf"|no such file(?: or directory)?(?::|, \w+)) {_THING}",
        rf"(?:^|[,:] |\b(?:because|as) )no (?P<thing>.+?)(?: {_BE})?(?: been)?"
        rf" (?:{_DONE}|exists?|yet|present|available)\b",
        rf"(?:^|[,:(] ?|\b(?:due to|because of) (?:an? )?)(?:missing|invalid|expired|stale|pending"
        rf"|no(?= saved| valid| approved| signed))\b:? {_THING}",
        rf"{_SUBJECT} {_STILL}(?:{_LACKING}|not {_STILL}{_DONE})"
        rf"(?:$|[,:)]| before| to | for | first| next)",
        rf"\b(?:make sure|be sure|ensure|remember|(?:don't|do not) forget|(?:start|begin) by"
        rf"|(?:proceed|continue) (?:by|to)|it is (?:necessary|mandatory|required))\b {_THING}",
    )
]
COMMAND = re.compile(
    rf"(?:^|[,:] )(?:(?:please|first|next|now|then|always|just|kindly|go),? )*"
    rf"(?P<thing>{VERB} (?!(?:is|was|has|of|complete|ok|\w+ed)\b(?! [a-z])|is |was |has |of ).+)",
    re.I,
)
ORDER = re.compile(
    r"\b(?:before|beforehand|prior to|ahead of|until|unless|then|only (?:after|once|when)|without"
    r"|first(?! \d| page)|next(?! page| \d)|prerequisites?|preconditions?|in order to|try again"
    r"|to (?:continue|proceed|unlock|unblock|move on|finish)|and (?:we|you) can|retry"
    r"|(?:this|it) again|step \d)\b",
    re.I,
)
FIRM = re.compile(
    r"\b(?:requir|must|need|mandatory|cannot|can't|blocked|prerequisite|on hold|impossible|unable"
    r"|not (?:possible|allowed|permitted)|will (?:fail|be re[fj]))",
    re.I,
)
_MAKE = either(f"{MAKING_VERBS} link open verify sign approve")
EXPLICIT = re.compile(
    rf"^\D*?(?:\b(?:is|are) {_STILL}(?:required(?! reading)|needed|mandatory|missing"
    rf"|invalid|absent)"
    rf"|\b(?:required|missing|needed)$|\b(?:must|has to|needs to) {_STILL}(?:be {_DONE}|exist)"
    rf"|(?:\bnot|n't) {_STILL}(?:been {_DONE}|found|exist|set|{_MAKE}(?:d|ed|ted)|verified)\b"
    rf"|^(?:nothing|\w+ (?:is |are |stays |remains )?{_STOPPED}) .*\buntil\b|\bnot yet \w"
    rf"|\bno [\w ]+ (?:has|have) been|^wait(?:ing)? (?:on|for)\b|^missing\b"
    rf"|\byou(?:'ll| will)? {_STILL}(?:must|need to|have to) {_STILL}{VERB}\b"
    rf"|^(?:please|next|first|now),? {_MAKE} |^{_MAKE} .* (?:next|first|again|retry|before .*)$)",
    re.I,
)
"""A demand so plain that, in the server's own voice, it counts whatever the thing is."""
WANT = re.compile(
    rf"\b(?:{_LACKING}|must|needs?|requires?|(?:has|have) to|ought|cannot|can't|unable|won't|unless"
    r"|absence|lacks?|blocked|blocker|blocking|prerequisite|precondition|to do|(?:still|yet) to"
    r"|is (?:null|empty|nowhere)|not yet|not (?:met|there|on file|in place|ready|saved"
    r"|found)|none (?:has|is|was)"
    r"|no(?= \w)|nobody|(?:do not|don't) \w+ (?:\w+ )?before|hinges|holding|stands? between"
    r"|stuck|refus\w+|prevent\w*|still (?:in )?draft|forgot\w*|omitted|skipped|unmet"
    r"|ahead of|prior to)\b",
    re.I,
)
"""Any sign of a lack or a duty, for a sentence that fits none of the forms."""
WAIVED = re.compile(
    r"\b(?:not|no longer|never)(?: (?!the|a\b)\w+)?? (?:required?|need(?:ed)?|necessary|mandatory"
    r"|missing|have to)\b|n't (?:require|need|have to|necessary)"
    r"|\b(?:requires?|needs?) no(?:thing|t)?\b"
    r"|\b(?:no|nothing|none|zero|0)\b(?: (?!until|unless|without|before|because|the\b)[\w-]+){0,5}?"
    r" (?:required|needed|necessary|missing|needs?|requires?|pending|outstanding|expired|invalid)\b"
    r"|\bno (?:\w+ )?(?:errors?|issues?|problems?|warnings?|blockers?|prerequisites?|results?"
    r"|matches|changes|conflicts|violations)\b|\boptional(?:ly)?\b|\bif you (?:like|wish)\b"
    r"|\b(?:if|as|when) (?:needed|required)|(?<!be )(?<!n't )(?<!not )(?<!must )\balready \w+"
    r"|\b(?:was|were) (?:required|needed)\b.*\b(?:has|have|is|was) (?!not)",
    re.I,
)
SETTLED = re.compile(
    r"\b(?:has|have|is|are|was|were)(?: been| now| still| hereby)* (?:saved|approved|signed|valid"
    r"|met|present|satisfied|stored|recorded|complete|completed|in place|on file|active|provided"
    r"|granted)\b|\b(?:and|all) (?:removed|present|fixed|renewed)|required reading"
    r"|\d+ (?:\w+ )?(?:pending|expired|stale|invalid)",
    re.I,
)
EMPTY_LIST = re.compile(r"\bno (?:\w+ ){0,2}?(?!is|was|has|exists)\w+[^s\W]s\b", re.I)
"""As in "no backups found", which answers a question and asks for nothing."""
ENVIRONMENT = re.compile(
    r"\b(?:python|node(?:\.?js)?|java|jdk|ruby|rust|cargo|php|npm|pip|yarn|brew|apt|docker|gcc"
    r"|linux|macos|windows|browser|javascript|ram|(?:pre)?install\w*|compiler|copyright|cmake"
    r"|or (?:later|newer|higher))\b|[<>=~^]=? ?\d+\.\d|\bv?\d+\.\d+\+",
    re.I,
)
"""What software needs to run, which is how a README talks."""
