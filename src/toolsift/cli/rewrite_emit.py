"""`toolsift rewrite --emit`"""

import sys
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from toolsift.base.errors import InputError
from toolsift.base.files import write_file
from toolsift.base.masking import Masker
from toolsift.catalog import Catalog
from toolsift.catalog.hidden import strip_hidden
from toolsift.catalog.overlay import Rewording
from toolsift.cli import common
from toolsift.text.series import first_few

if TYPE_CHECKING:
    from toolsift.authoring.rewrite.emit.wording import Emitted, Wording
    from toolsift.config import Config

Form = Literal["patch", "openapi", "text"]
_LISTED = 10


def check_options(
    form: Form | None, to: Path | None, sources: Sequence[Path], *, as_json: bool
) -> None:
    if not form and (to or sources):
        raise InputError("--to and --source are for --emit. Add it.")
    if absent := next((path for path in sources if not path.exists()), None):
        raise InputError(f"There is no {absent}. Name a file or folder that defines the tools.")
    if form == "openapi" and [path.is_file() for path in sources] != [True]:
        raise InputError("--emit openapi needs the API's document, as one --source.")
    if as_json and form in ("patch", "openapi") and not to:
        raise InputError(f"With --json, give --emit {form} a file with --to.")
    if to and to.suffix == ".py":
        raise InputError(f"--to would overwrite {to}. Name a file such as words.patch.")


def emit(
    form: Form,
    entries: Mapping[str, Rewording],
    tools: Catalog,
    config: "Config",
    roots: Sequence[Path],
    to: Path | None,
    *,
    as_json: bool,
) -> bool:
    """Whether every entry that has words for the source was placed."""
    from toolsift.authoring.rewrite.emit.wording import wordings
    from toolsift.authoring.rewrite.entries import state_of

    masker = Masker(config.secrets)
    # An entry with no purpose of its own opens with the server's text, whatever that holds.
    found = [
        replace(each, description=masker.known(strip_hidden(each.description)))
        for each in wordings(entries, tools)
    ]
    emitted = _emitted(form, found, config, roots, to)
    stale = [t.name for t in tools if (e := entries.get(t.name)) and state_of(e, t) == "stale"]
    unplaced = dict.fromkeys(stale, "its entry is stale. Run `toolsift rewrite`")
    unplaced |= emitted.unplaced
    placed = [each for each in found if each.tool.name not in unplaced]
    if to:
        write_file(to, emitted.content)
    elif not as_json:
        sys.stdout.buffer.write(emitted.content)
    for name, reason in unplaced.items():
        common.warn(f"{name} is left out: {reason}.")
    if cut := [w.tool.name for w in placed if "left_out" in entries[w.tool.name].remarks]:
        common.warn(f"This drops the text under `left_out` from {first_few(cut, _LISTED)}.")
    tell = common.say if to and not as_json else common.warn
    if placed:
        target = f"{to} has" if to else "That is"
        tell(f"{target} the words of {len(placed):,} tool(s). {emitted.next_step}".strip())
    elif not unplaced:
        tell("No entry adds to what its server says. Answer a TODO, or draft with --model.")
    if as_json:
        texts = [
            {"name": each.tool.name, "description": each.description, "parameters": each.notes}
            for each in placed
        ]
        common.print_json({"file": to and str(to), "tools": texts, "unplaced": unplaced})
    return bool(placed) and not unplaced


def _emitted(
    form: Form, found: "list[Wording]", config: "Config", roots: Sequence[Path], to: Path | None
) -> "Emitted":
    from toolsift.authoring.lint.sources import files_of
    from toolsift.authoring.rewrite.emit import openapi, patch, wording

    if form == "text":
        return wording.plain_texts(found)
    if form == "openapi":
        return openapi.openapi_overlay(found, roots[0], to.parent if to else Path())
    if not roots:
        scripts = [path for server in config.servers.values() for path in files_of(server)]
        # A script in the project may import its tools from beside it. An installed one is not ours.
        ours = [path for path in scripts if "site-packages" not in path.resolve().parts]
        roots = [*ours, *(path.parent for path in ours if path.suffix == ".py"), Path()]
    return patch.python_patch(found, roots)
