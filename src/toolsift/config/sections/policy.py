"""Settings of the policy: rules, risk, and the checks that writes require."""

import re
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, model_validator

from toolsift.base.caller import KEY_PREFIX, OIDC_PREFIX
from toolsift.config.sections import NamePattern, Section, plainly_typed


def _listed(value: Any) -> Any:
    return value if isinstance(value, list | tuple) else [value]


def _lower(value: Any) -> Any:
    return value.strip().lower() if isinstance(value, str) else value


Risk = Annotated[Literal["read", "write", "destructive"], BeforeValidator(_lower)]
Action = Annotated[Literal["allow", "deny", "confirm"], BeforeValidator(_lower)]
Patterns = Annotated[tuple[NamePattern, ...], BeforeValidator(_listed), Field(min_length=1)]

_LIST_OF_PATHS = re.compile(r"(?:[/~*]|[A-Za-z]:)[^\s,]+, ?(?:[/~]|\*[./]|[A-Za-z]:)")


class ArgumentTest(Section):
    """Every test that is given must hold."""

    guards = ("glob", "not_glob", "regex", "above", "below")

    glob: Annotated[tuple[Any, ...], BeforeValidator(_listed)] | None = None
    not_glob: Annotated[tuple[Any, ...], BeforeValidator(_listed)] | None = None
    regex: re.Pattern[str] | None = None
    above: float | None = None
    below: float | None = None

    @model_validator(mode="after")
    def _says_what_was_meant(self) -> Self:
        if all(getattr(self, name) is None for name in self.guards):
            raise ValueError("this test is empty. Fill it in, or remove it")
        globs = [
            glob for glob in (self.glob or ()) + (self.not_glob or ()) if isinstance(glob, str)
        ]
        for pattern in (*globs, self.regex.pattern if self.regex else ""):
            if re.fullmatch("[\u2018-\u201f].*[\u2018-\u201f]", pattern):
                plainly_typed(pattern)
        for glob in filter(_LIST_OF_PATHS.match, globs):
            raise ValueError(f"{glob!r} is read as one glob. Write a list, such as [first, second]")
        return self


def _as_test(value: Any) -> Any:
    return (
        value
        if isinstance(value, dict | ArgumentTest)
        else {"glob": [value] if value is None else value}
    )


class Rule(Section):
    """Matches a call when every condition that it gives holds."""

    guards = ("tools", "server", "risk", "users", "groups", "arguments")

    action: Action
    tools: Patterns | None = None
    server: Patterns | None = None
    risk: Annotated[tuple[Risk, ...], BeforeValidator(_listed)] | None = None
    users: Patterns | None = None
    groups: Patterns | None = None
    arguments: dict[NamePattern, Annotated[ArgumentTest, BeforeValidator(_as_test)]] = Field(
        default={}
    )
    reason: str = ""


class PolicySettings(Section):
    guards = ("read_only",)

    rules: tuple[Rule, ...] = ()
    risk: dict[NamePattern, Risk] = Field(default={})
    """The operator's word on risk, by tool pattern. The first match wins."""
    read_only: bool = False
    require_check: Annotated[tuple[NamePattern, ...], BeforeValidator(_listed)] = ()
    """Servers whose writes need a passing, current `toolsift check`."""
    check_max_age_hours: float = Field(default=24, gt=0)

    def bare_users(self) -> list[str]:
        """With sign-in, a `deny` for plain `alice` would match nobody, and so let her through."""
        return [
            f"Policy rule {number} names the user {pattern!r}, which matches nobody. Write "
            f"'{KEY_PREFIX}{pattern}' for an API key, '{OIDC_PREFIX}{pattern}' for a JWT, "
            f"or '*:{pattern}' for both."
            for number, rule in enumerate(self.rules, 1)
            for pattern in rule.users or ()
            if not pattern.lower().startswith((KEY_PREFIX, OIDC_PREFIX, "*"))
        ]
