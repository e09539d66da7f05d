"""Which server a resource URI belongs to.

A URI stays as its server wrote it, because results and prompts mention it too. Where two servers
list the same one, the first in the config keeps it and the other's goes under a prefix.
"""

import re
from collections.abc import Iterable, Mapping, Sequence
from urllib.parse import quote, unquote

from toolsift.base.jsonvalue import JsonObject
from toolsift.base.masking import SIGNED_MASK

_VIA = "toolsift://via/"
_VIEW_VIA = "ui://toolsift.via/"
"""A host takes a view only under its own scheme."""
_EXPRESSION = re.compile(r"\{[^{}]*\}")

Listings = Mapping[str, Sequence[JsonObject]]
"""Each server's resources or templates, in the order of the config."""


def qualified(server: str, uri: str) -> str:
    prefix = _VIEW_VIA if uri.startswith("ui://") else _VIA
    return f"{prefix}{quote(server, safe='')}/{uri}"


def split_qualified(uri: str) -> tuple[str, str] | None:
    if not uri.startswith((_VIA, _VIEW_VIA)):
        return None
    server, _, own = uri.split("/", 3)[3].partition("/")
    return unquote(server), own


def unmasked(uri: str, listed: Mapping[str, str]) -> str:
    """`listed` gives the real URI for each shown one. Only a template's variables may differ.

    So a secret goes back only into the address that it was taken from.
    """
    uri = re.sub(r"(?i)%5B(masked)%5D", r"[\1]", uri)  # A client's URL parser does that.
    if uri in listed:
        return listed[uri]
    for shown, own in listed.items():
        fixed, own_fixed = shown.partition("{")[0], own.partition("{")[0]
        if SIGNED_MASK in fixed and uri.startswith(fixed):
            return own_fixed + uri.removeprefix(fixed)
    return uri


def merged(listings: Listings, key: str) -> list[JsonObject]:
    """All servers' entries as one list, in which each `key` leads to one server."""
    owners: dict[str, str] = {}
    shown = []
    for server, entries in listings.items():
        for entry in entries:
            uri = entry[key]
            # Two templates that differ only in their variables' names match the same URIs.
            shape = _EXPRESSION.sub("{}", uri) if key == "uriTemplate" else uri
            if owners.setdefault(shape, server) != server or uri.startswith((_VIA, _VIEW_VIA)):
                uri = qualified(server, uri)
            name = entry.get("name")
            shown.append({**entry, key: uri, "name": name if isinstance(name, str) else uri})
    return shown


def owner(uri: str, resources: Listings, templates: Listings) -> str | None:
    """The server that lists this URI or template, else the one whose template fits it best."""
    for listings, key in ((resources, "uri"), (templates, "uriTemplate")):
        for server, entries in listings.items():
            if any(entry[key] == uri for entry in entries):
                return server
    fits = [
        (sum(map(len, literals)), server)
        for server, entries in templates.items()
        for entry in entries
        if _fits(uri, literals := _EXPRESSION.split(entry["uriTemplate"]))
    ]
    return max(fits, key=lambda fit: fit[0])[1] if fits else None


def sharing_scheme(uri: str, resources: Listings, templates: Listings) -> list[str]:
    scheme = f"{uri.partition(':')[0]}:"

    def uses_it(entries: Iterable[JsonObject], key: str) -> bool:
        return any(entry[key].startswith(scheme) for entry in entries)

    return [
        server
        for server in resources
        if uses_it(resources[server], "uri") or uses_it(templates[server], "uriTemplate")
    ]


def _fits(uri: str, literals: list[str]) -> bool:
    """Whether a template's fixed parts occur in order. It takes linear time, unlike a pattern."""
    if len(literals) == 1 or not uri.startswith(literals[0]):
        return False
    position = len(literals[0])
    for literal in literals[1:-1]:
        if (found := uri.find(literal, position)) < 0:
            return False
        position = found + len(literal)
    return uri[position:].endswith(literals[-1])
