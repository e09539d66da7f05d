"""The HTML report: one file that needs no network, and reads without its script.

Every value is masked and escaped here, in one place.
"""

import base64
import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import lru_cache
from importlib.resources import files
from typing import TYPE_CHECKING

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from toolsift import __version__
from toolsift.authoring.lint.rubric import written
from toolsift.base.masking import Masker
from toolsift.catalog.hidden import reveal_hidden

if TYPE_CHECKING:
    from toolsift.authoring.check.outcome import Outcome
    from toolsift.authoring.report.page.evals import Evals
    from toolsift.authoring.report.page.inventory import Inventory
    from toolsift.authoring.report.page.neighbours import Neighbours
    from toolsift.authoring.report.page.rewrites import Rewrites

LONGEST_TEXT = 12_000


@dataclass(frozen=True, slots=True)
class Page:
    """A part that is left out has no section."""

    title: str
    inventory: "Inventory | None" = None
    neighbours: "Neighbours | None" = None
    rewrites: "Rewrites | None" = None
    evals: "Evals | None" = None
    checks: Sequence["Outcome"] = ()


def render(page: Page, masker: Masker) -> str:
    @lru_cache(maxsize=4096)
    def shown(text: str) -> str:
        # Masked before the last cut, as a secret that is cut in two escapes the mask.
        masked = masker.text(text[: 2 * LONGEST_TEXT])
        cut = len(masked) > LONGEST_TEXT or len(text) > 2 * LONGEST_TEXT
        return reveal_hidden(masked[:LONGEST_TEXT]) + "…" * cut

    environment = Environment(
        loader=PackageLoader(__package__),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        finalize=lambda value: shown(value) if type(value) is str else value,
    )
    environment.filters.update(number=_number, score=_score, percent=_percent, signed=_signed)
    environment.globals.update(zip=zip)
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


def _number(value: float) -> str:
    return f"{value:,.0f}"


def _score(value: float | None) -> str:
    return "–" if value is None else written(value)


def _percent(share: float, digits: int = 0) -> str:
    return f"{share:.{digits}%}"


def _signed(value: float, digits: int = 0) -> str:
    return f"{value:+,.{digits}f}".replace("-", "−") if round(value, digits) else "0"
