"""The typed sections of the config file."""

import re
from typing import Annotated, ClassVar

from pydantic import AfterValidator, BaseModel, ConfigDict


class Section(BaseModel):
    """A part of the config. An unknown key is an error: a typo must not turn a rule off."""

    model_config = ConfigDict(
        frozen=True,
        extra="forbid",
        validate_by_name=True,
        hide_input_in_errors=True,
        defer_build=True,
    )
    guards: ClassVar[tuple[str, ...]] = ()
    """Fields whose default allows more, so that a file may not leave them empty."""


_NOT_IN_A_NAME = re.compile("[\u2018-\u201f\u00ab\u00bb\u200b-\u200f\u2060\ufeff]|^[\"'`]")
_LIST_IN_A_NAME = re.compile(r"[,;|\n]|__\S*\s+\S+__")


def plainly_typed(pattern: str) -> str:
    """A pattern with a slip in it matches nothing, and so would guard nothing."""
    if _NOT_IN_A_NAME.search(pattern):
        raise ValueError(
            f"{pattern!r} holds curly quotes, a second pair of quotes or an unseen character. "
            "Type it again, in straight quotes"
        )
    return pattern


def _one_name(pattern: str) -> str:
    if not (pattern := pattern.strip()):
        raise ValueError("a name is empty. Fill it in, or remove it")
    # A directory's `CN=a,OU=b` and a host's `tool(a, b)` are each one name.
    if _LIST_IN_A_NAME.search(re.sub(r"\[.\]|\(.*\)|.*=.*", "", pattern)):
        raise ValueError(f"{pattern!r} is read as one name. Write a list, such as [first, second]")
    return plainly_typed(pattern)


NamePattern = Annotated[str, AfterValidator(_one_name)]
