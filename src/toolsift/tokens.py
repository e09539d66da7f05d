"""A quick token estimate that errs high, for budgets."""

import re

_PIECES = re.compile(r"[A-Z]?[a-z]{1,7}|[A-Z]{1,3}|[0-9]{1,3}|[!-/:-@\[-`{-~]{1,3}|\s{2,16}|[^ ]")


def estimate_tokens(text: str) -> int:
    return len(_PIECES.findall(text))
