"""The HTML report: one file that needs no network, and reads without its script.

Every value is masked and escaped here, in one place.
"""

import base64
import hashlib
import re
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import lru_cache
from importlib.resources import files
from typing import TYPE_CHECKING
from urllib.parse import quote

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from toolsift import __version__
from toolsift.authoring.lint import RULES
from toolsift.authoring.lint.rubric import written
from toolsift.authoring.report.rule_pages import example_text
from toolsift.base.masking import Masker
from toolsift.catalog.hidden import reveal_hidden

if TYPE_CHECKING:
    from toolsift.authoring.check.outcome import Outcome
    from toolsift.authoring.report.page.evals import Evals
    from toolsift.authoring.report.page.inventory import Inventory
    from toolsift.authoring.report.page.neighbours import Neighbours
    from toolsift.authoring.report.page.rewrites import Rewrites

LONGEST_TEXT = 12_000
_CODE = re.compile(r'("[^"]*")|`([^`]+)`')


@dataclass(frozen=True, slots=True)
class Page:
    """A part that is left out has no section."""

    title: str
    inventory: "Inventory | None" = None
    neighbours: "Neighbours | None" = None
    rewrites: "Rewrites | None" = None
    evals: "Evals | None" = None
    checks: Sequence["Outcome"] = ()
    strict: bool = False
    """Whether the tables have a column or a row for each of the six scores."""


def render(page: Page, masker: Masker) -> str:
    @lru_cache(maxsize=4096)
    def shown(text: str) -> str:
        # Masked before the last cut, as a secret that is cut in two escapes the mask.
        masked = masker.text(text[: 2 * LONGEST_TEXT])
        cut = len(masked) > LONGEST_TEXT or len(text) > 2 * LONGEST_TEXT
        return reveal_hidden(masked[:LONGEST_TEXT]) + "…" * cut

    def key(name: str) -> str:
        """A name as part of an id or an address: the same in every report."""
        return quote(shown(name), safe="", errors="backslashreplace")

    environment = Environment(
        loader=PackageLoader(__package__),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        finalize=lambda value: shown(value) if type(value) is str else value,
    )
    environment.filters.update(number=_number, score=_score, percent=_percent, signed=_signed)
    environment.filters.update(key=key, code=lambda text: _with_code(shown(text)))
    environment.filters.update(breakable=lambda name: _breakable(shown(name)))
    environment.globals.update(zip=zip, example_text=example_text)
    environment.globals.update(rules={rule.code: rule for rule in RULES})
    style, script = _asset("page.css"), _asset("page.js")
    return environment.get_template("page.html").render(
        page=page,
        style=Markup(style),
        script=Markup(script),
        policy=Markup(_policy(style, script)),
        version=__version__,
        date=f"{datetime.now(UTC):%Y-%m-%d %H:%M} UTC",
    )


def _asset(name: str) -> str:
    return files(__package__).joinpath(name).read_text("utf-8")


def _policy(style: str, script: str) -> str:
    """Only the page's own style and script may run, and nothing may be fetched."""
    style, script = (
        base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()
        for text in (style, script)
    )
    return (
        f"default-src 'none'; style-src 'sha256-{style}'; script-src 'sha256-{script}'; "
        "img-src data:; base-uri 'none'; form-action 'none'; require-trusted-types-for 'script'"
    )


def _with_code(text: str) -> Markup:
    """Our own prose, with its backticks as code. What it quotes is a server's, and stays as is."""
    parts = enumerate(_CODE.split(text))
    return Markup().join(
        Markup("<code>%s</code>") % part if n % 3 == 2 else part for n, part in parts if part
    )


def _breakable(name: str) -> Markup:
    """A long name wraps between its words."""
    return Markup("<wbr>").join(re.split(r"(?<=_)(?!_)", name))


def _number(value: float) -> str:
    return f"{value:,.0f}"


def _score(value: float | None) -> str:
    return "–" if value is None else written(value)


def _percent(share: float, digits: int = 0) -> str:
    return f"{share:.{digits}%}"


def _signed(value: float, digits: int = 0) -> str:
    return f"{value:+,.{digits}f}".replace("-", "−") if round(value, digits) else "0"
