"""The overlay file, format version 1: better words for tools that someone else owns."""

import re
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from toolsift.base.errors import InputError
from toolsift.base.files import fold_key, is_version, parse_yaml, read_text
from toolsift.catalog.catalog import Catalog
from toolsift.catalog.names import full_name
from toolsift.catalog.references import resolve
from toolsift.catalog.tool import Tool
from toolsift.catalog.wording import still_holds
from toolsift.text.series import first_few
from toolsift.text.typos import suggest_key

FORMAT_VERSION = 1
MAX_OVERLAY_BYTES = 32 * 2**20

SECTIONS = {
    "purpose": ("purpose", ""),
    "use_when": ("use_when", "Use when: "),
    "do_not_use_when": ("avoid_when", "Do not use when: "),
    "inputs": ("parameters", "Parameters: "),
    "limitations": ("limitations", "Limitations: "),
    "returns": ("output", "Returns: "),
    "notes": ("details", "Notes: "),
    "examples": ("examples", "Examples: "),
}
"""Each key of an entry, in the order served, with its part of a `Card` and its label."""

REMARKS = ("rejected", "neighbours", "left_out", "drafted_by", "checksums")
"""Keys for the reviewer and for `toolsift rewrite`. None is ever served."""

GAP, UNVERIFIED = "TODO:", "UNVERIFIED:"
MARKER = re.compile(
    r"(?:[(\[*_<]{0,2}(?<![A-Za-z0-9])(?:TODO|UNVERIFIED)[*_]{0,2} ?:|^(?:TODO|UNVERIFIED)\b"
    r"|(?i:^[ \t]{0,40}[(\[*_<-]{0,2} ?(?:todo|unverified)[*_]{0,2} ?(?::|[\])>]|- |\.?$)))",
    re.MULTILINE,
)

_WORD = re.compile(r"\w+")
_TEXTS = ("description", *SECTIONS)
_KEYS = ("fingerprint", "enabled", *_TEXTS, "parameters", "tags", "requests", *REMARKS)
_SWITCH = dict.fromkeys(("true", "yes", "on", "1"), True)
_SWITCH |= dict.fromkeys(("false", "no", "off", "0"), False)
# Unquoted, a fingerprint such as 12345678e9012345 would be read as a number, and rounded.
_BARE_FINGERPRINT = re.compile(
    r"(?i)((?:^|[{,]) {0,40}fingerprint *: +)(\d{1,15}e\d{1,15})(?![\w-])", re.M
)


def settled(text: str) -> str:
    """What may be served: all that stands before the first marker."""
    marker = MARKER.search(text)
    return (text[: marker.start()] if marker else text).strip()


def says(tool: Tool, text: str, parameter: str | None = None) -> bool:
    """Whether its description, or that parameter's, has the settled words in their order."""

    def words(text: object) -> str:
        return f" {' '.join(_WORD.findall(str(text).casefold()))} "

    holder = tool.definition if parameter is None else tool.parameters.get(parameter, {})
    return bool(settled(text)) and words(settled(text)) in words(holder.get("description") or "")


def compose(sections: Mapping[str, str]) -> str:
    """A description with one labelled line for each section that says something."""
    lines = (
        (label, " ".join(sections.get(key, "").split())) for key, (_, label) in SECTIONS.items()
    )
    return "\n".join(label + text for label, text in lines if text)


@dataclass(frozen=True, slots=True)
class Rewording:
    """One entry as it is written, markers and all. Only `applied_to` is fit for a model."""

    fingerprint: str
    """The definition that this was written for. It does not apply to any other."""
    texts: Mapping[str, str] = field(default_factory=dict)
    """A whole `description`, or any of `SECTIONS`."""
    parameters: Mapping[str, str] = field(default_factory=dict)
    tags: tuple[str, ...] = ()
    requests: tuple[str, ...] = ()
    enabled: bool = True
    remarks: Mapping[str, str] = field(default_factory=dict)

    @property
    def served(self) -> bool:
        return self.enabled and "rejected" not in self.remarks

    def is_for(self, tool: Tool) -> bool:
        return still_holds(self.fingerprint, tool)

    def is_said_by(self, tool: Tool) -> bool:
        """Whether the server's own definition now holds every text that this would serve."""
        texts = [(text, None) for text in self.texts.values()]
        notes = [(text, name) for name, text in self.parameters.items()]
        said = [says(tool, text, name) for text, name in (*texts, *notes) if settled(text)]
        return bool(said) and all(said)

    def is_stale_for(self, tool: Tool) -> bool:
        return self.enabled and not (self.is_for(tool) or self.is_said_by(tool))

    def applied_to(self, tool: Tool) -> Tool:
        """The tool in these words, or the same object where they change nothing."""
        if not self.served:
            return tool
        if not self.is_for(tool) and self.is_said_by(tool):
            # A definition has no place for tags and requests, so those are still indexed.
            return replace(self, texts={}, parameters={}).applied_to(tool)
        definition = dict(tool.definition)
        if description := self._description(tool):
            definition["description"] = description
        schemas = tool.parameters
        notes = {
            name: {**schemas[name], "description": note}
            for name, text in self.parameters.items()
            if name in schemas and (note := " ".join(settled(text).split()))
        }
        if notes:
            properties = {**tool.input_schema["properties"], **notes}
            definition["inputSchema"] = {**tool.input_schema, "properties": properties}
        hints = tuple(filter(None, map(settled, self.tags + self.requests)))
        if definition == tool.definition and not hints:
            return tool
        return replace(tool, definition=definition, hints=tool.hints + hints)

    def _description(self, tool: Tool) -> str:
        texts = {key: settled(text) for key, text in self.texts.items()}
        if not any(texts.values()):
            return ""
        opening = texts.get("description", "")
        if not opening and not texts.get("purpose"):
            opening = tool.card.purpose if "purpose" in texts else tool.description or tool.title
        return "\n".join(filter(None, [opening, compose(texts)]))


def read_overlay(path: Path) -> dict[str, Rewording]:
    """Each tool's rewording, by its full name."""
    return parse_overlay(read_text(path, max_bytes=MAX_OVERLAY_BYTES), str(path))


def read_overlays(paths: Iterable[Path]) -> dict[str, Rewording]:
    """A later file's entry takes the place of an earlier one's."""
    return {name: entry for path in paths for name, entry in read_overlay(path).items()}


def current_names(
    overlay: Mapping[str, Rewording], catalog: Catalog, other_servers: Collection[str] = ()
) -> dict[str, str]:
    """Each key with the full name of its tool today, or with itself if it has none.

    Of two keys for one tool, the full name has it, or else the later key.
    """
    tools = resolve(
        overlay, catalog, other_servers=other_servers, proves=lambda n, t: overlay[n].is_for(t)
    )
    owners = {tool.origin: key for key, tool in tools.items() if tool.origin not in overlay}
    return {key: key for key in overlay} | {key: name for name, key in owners.items()}


def keyed_for(
    overlay: Mapping[str, Rewording], catalog: Catalog, other_servers: Collection[str] = ()
) -> dict[str, Rewording]:
    """The entries by `current_names`."""
    names = current_names(overlay, catalog, other_servers)
    return {names[key]: entry for key, entry in overlay.items()}


def unmatched_entries(
    overlay: Mapping[str, Rewording], catalog: Catalog, other_servers: Collection[str] = ()
) -> list[str]:
    """A warning, if entries name no tool. A server that has not listed may still have them."""
    unlisted = tuple(full_name(name, "") for name in {*other_servers} - {t.server for t in catalog})
    lost = [
        name
        for name, entry in keyed_for(overlay, catalog, other_servers).items()
        if entry.served and catalog.get(name) is None and not name.startswith(unlisted)
    ]
    warning = (
        f"{len(lost)} of the overlay's {len(overlay)} entries are not served, as they name no one "
        f"tool: {first_few(lost, 5)}. Correct their names, or delete them."
    )
    return [warning] if lost else []


def parse_overlay(text: str, where: str) -> dict[str, Rewording]:
    document = parse_yaml(_BARE_FINGERPRINT.sub(r'\1"\2"', text), where)
    if document is None:
        return {}
    stated = document.items() if isinstance(document, dict) else ()
    version = next((value for key, value in stated if fold_key(key) == "version"), None)
    if not is_version(version, FORMAT_VERSION):
        raise InputError(
            f"{where} is not an overlay with `version: {FORMAT_VERSION}`. "
            "If a newer release wrote it, upgrade."
        )
    tools = _fields(document, ("version", "tools"), where).get("tools") or {}
    if not isinstance(tools, dict):
        raise InputError(f"{where}: `tools` must map each tool's full name to its entry.")
    return {str(name): _rewording(entry, f"{where}, {name}") for name, entry in tools.items()}


def _rewording(value: Any, where: str) -> Rewording:
    entry = _fields(value, _KEYS, where)
    if entry.get("fingerprint") is None:
        raise InputError(f"{where}: `fingerprint` is missing. `toolsift rewrite` writes it.")
    enabled = True if entry.get("enabled") is None else entry["enabled"]
    if (enabled := _SWITCH.get(str(enabled).strip().lower())) is None:
        raise InputError(f"{where}: `enabled` must be true or false.")
    notes = entry.get("parameters") or {}
    if not isinstance(notes, dict):
        raise InputError(
            f"{where}: `parameters` maps each name to its note. Put other text in `inputs`."
        )

    def texts(keys: Collection[str]) -> dict[str, str]:
        return {key: _text(entry[key], f"{where}: `{key}`") for key in keys if key in entry}

    def items(key: str) -> tuple[str, ...]:
        listed = entry[key] if isinstance(entry.get(key), list) else [entry.get(key)]
        return tuple(filter(None, (_text(item, f"{where}: each of `{key}`") for item in listed)))

    return Rewording(
        texts(["fingerprint"])["fingerprint"].lower(),
        texts(_TEXTS),
        {str(name): _text(note, f"{where}: the note on `{name}`") for name, note in notes.items()},
        items("tags"),
        items("requests"),
        enabled,
        {key: text for key, text in texts(REMARKS).items() if text and entry[key] is not False},
    )


def _text(value: Any, what: str) -> str:
    """A list is taken as one line an item."""
    if isinstance(value, list):
        return "\n".join(filter(None, (_text(item, what) for item in value)))
    if isinstance(value, dict):
        raise InputError(f"{what} must be text. If it holds a colon, put it in quotes.")
    return "" if value is None else str(value).strip()


def _fields(value: Any, known: Collection[str], where: str) -> dict[str, Any]:
    """An unknown key is an error, since the words under a mistyped one would be lost."""
    if not isinstance(value, dict):
        raise InputError(f"{where}: expected keys and values, as `toolsift rewrite` writes them.")
    by_fold = {fold_key(key): key for key in known}
    found: dict[str, Any] = {}
    for key, item in value.items():
        if (name := by_fold.get(fold_key(key))) is None:
            raise InputError(f"{where}: unknown key {key!r}. {suggest_key(key, known)}")
        if name in found:
            raise InputError(f"{where}: `{name}` is given in two spellings. Keep one.")
        found[name] = item
    return found
