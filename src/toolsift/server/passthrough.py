"""Prompts, resources and completion: every server's as one list, each request to its own server."""

import asyncio
from collections import OrderedDict
from typing import Any, Literal
from urllib.parse import unquote

from toolsift.base.caller import Caller
from toolsift.base.errors import ServerError
from toolsift.base.jsonvalue import JsonObject, as_object
from toolsift.base.masking import SIGNED_MASK
from toolsift.base.tasks import within
from toolsift.catalog.names import SEPARATOR, full_name
from toolsift.protocol import revisions
from toolsift.protocol.messages import INTERNAL_ERROR, INVALID_PARAMS, METHOD_NOT_FOUND
from toolsift.protocol.result import Result
from toolsift.protocol.revisions import RESOURCE_NOT_FOUND, Client, text_param
from toolsift.server import uris
from toolsift.server.apps import view_owners
from toolsift.sources.mcp import McpSource
from toolsift.toolbox import Toolbox

Kind = Literal["prompts", "resources", "resourceTemplates"]

_KEY: dict[Kind, str] = {"prompts": "name", "resources": "uri", "resourceTemplates": "uriTemplate"}
_MAX_REMEMBERED_LINKS = 4096
_NO_SERVER = ""


class PassThrough:
    """Remembers which server gave each user a link, as a result may link to what no list holds."""

    def __init__(self, toolbox: Toolbox) -> None:
        self._toolbox = toolbox
        self.sources = {
            name: source
            for name, source in toolbox.sources.items()
            if isinstance(source, McpSource)
        }
        self._linked_by: OrderedDict[tuple[str, str], str] = OrderedDict()

    def allows(self, server: str, caller: Caller) -> bool:
        return server in self.sources and not self._toolbox.policy.denies_server(server, caller)

    async def connect_own(self, caller: Caller, seconds: float) -> None:
        """Only a user's own connection says which prompts and resources are theirs."""
        own = [
            source.prepare(caller)
            for name, source in self.sources.items()
            if source.is_personal(caller) and self.allows(name, caller)
            if not source.capabilities.keys().isdisjoint(("prompts", "resources"))
        ]
        if own:
            await within(seconds, asyncio.gather(*own, return_exceptions=True))

    def listing(self, kind: Kind, caller: Caller) -> list[JsonObject]:
        listings = self._listings(kind, caller)
        if kind == "prompts":
            named = self._named(listings).items()
            entries = [{**prompt, "name": name} for name, (_, prompt) in named]
        else:
            entries = uris.merged(listings, _KEY[kind])
        shown: list[JsonObject] = self._toolbox.masker.known_in(entries, SIGNED_MASK)
        return shown

    def masked(self, uri: str) -> str:
        return self._toolbox.masker.known(uri, SIGNED_MASK)

    def _unmasked(self, uri: str, caller: Caller) -> str:
        """The server's own form of a URI, or of a template's, that was listed with a mask."""
        if SIGNED_MASK not in unquote(uri):
            return uri
        listed = [
            entry[_KEY[kind]]
            for kind in ("resources", "resourceTemplates")
            for entry in uris.merged(self._listings(kind, caller), _KEY[kind])
        ]
        return uris.unmasked(uri, {self.masked(own): own for own in reversed(listed)})

    def _named(self, listings: uris.Listings) -> dict[str, tuple[str, JsonObject]]:
        """Each prompt with its server, by listed name."""
        named: dict[str, tuple[str, JsonObject]] = {}
        for server, prompts in listings.items():
            prefixed = self._toolbox.config.servers[server].prefix
            for prompt in prompts:
                name = prompt["name"]
                if prefixed or name in named or SEPARATOR in name:
                    name = full_name(server, name)
                named.setdefault(name, (server, prompt))
        return named

    async def get_prompt(self, params: JsonObject, client: Client, caller: Caller) -> JsonObject:
        server, name, unknown = self._prompt(text_param(params, "name"), caller)
        asked = {**_only(params, "arguments"), "name": name}
        result = await self.forward(server, "prompts/get", asked, caller, unknown)
        if not isinstance(listed := result.get("messages"), list):
            return result

        def shown(message: JsonObject) -> JsonObject:
            block = self._link(message.get("content"), server, caller)
            return {**message, "content": revisions.content_block(block, client.version)}

        return {**result, "messages": [shown(as_object(message)) for message in listed]}

    async def read(self, params: JsonObject, client: Client, caller: Caller) -> JsonObject:
        uri = text_param(params, "uri")
        if (blob := await self._toolbox.blob(uri, caller=caller)) is not None:
            return blob
        why = "Resource not found"
        for server, own in self.routes(uri, caller):
            try:
                unknown = not_found(uri, client)
                result = await self.forward(server, "resources/read", {"uri": own}, caller, unknown)
            except ServerError as error:
                if error.code not in (RESOURCE_NOT_FOUND, INVALID_PARAMS, METHOD_NOT_FOUND):
                    raise
                why = str(error)
            else:
                return _qualified_contents(result, server) if uris.split_qualified(uri) else result
        raise not_found(uri, client, why)

    async def complete(self, params: JsonObject, client: Client, caller: Caller) -> JsonObject:
        reference = as_object(params.get("ref"))
        if reference.get("type") == "ref/prompt":
            server, name, unknown = self._prompt(text_param(reference, "name"), caller)
            reference = {**reference, "name": name}
        else:
            server, uri = self.routes(text_param(reference, "uri"), caller)[0]
            reference = {**reference, "uri": uri}
            unknown = ServerError(INVALID_PARAMS, "No server has this resource template")
        asked = {**_only(params, "argument", "context"), "ref": reference}
        try:
            return await self.forward(server, "completion/complete", asked, caller, unknown)
        except ServerError as error:
            if error.code != METHOD_NOT_FOUND:
                raise
            # The gateway has declared completion for all of its servers.
            return {"completion": {"values": []}}

    async def forward(
        self, server: str, method: str, params: JsonObject, caller: Caller, unknown: ServerError
    ) -> JsonObject:
        """Through the pipeline. A denied server raises `unknown`, just as an absent one does."""
        known = server if server in self.sources else _NO_SERVER
        result = await self._toolbox.forward(known, method, params, caller=caller)
        if result.failure in ("denied", "unknown_tool"):
            raise unknown
        if result.cause or result.failure:
            raise result.cause or ServerError(INTERNAL_ERROR, result.text)
        return result.raw

    def knows(self, reference: JsonObject, caller: Caller) -> bool:
        """Whether the lists so far tell where this prompt's `name` or this `uri` belongs."""
        if not isinstance(uri := reference.get("uri"), str):
            return str(reference.get("name")) in self._named(self._listings("prompts", caller))
        is_ours = uri.startswith(("toolsift:", "ui://toolsift."))
        return is_ours or bool(self._owner(self._unmasked(uri, caller), caller))

    def _owner(self, uri: str, caller: Caller) -> str | None:
        # A view need not be listed: the tool that names it says whose it is.
        if uri.startswith("ui://") and (server := view_owners(self._toolbox.catalog).get(uri)):
            return server
        listings = self._listings("resources", caller), self._listings("resourceTemplates", caller)
        return uris.owner(uri, *listings) or self._linked_by.get((caller.user, uri))

    def routes(self, uri: str, caller: Caller) -> list[tuple[str, str]]:
        """The servers that may have this URI, likeliest first, each with its own form of it.

        There is always one, so that the pipeline refuses and records a URI that leads nowhere.
        """
        uri = self._unmasked(uri, caller)
        if (split := uris.split_qualified(uri)) is not None:
            return [split]
        if (server := self._owner(uri, caller)) is not None:
            return [(server, uri)]
        resources = self._listings("resources", caller)
        templates = self._listings("resourceTemplates", caller)
        # A URI can be private, so it is not offered to every server in turn.
        serving = [name for name in resources if "resources" in self.sources[name].capabilities]
        servers = serving if len(serving) == 1 else uris.sharing_scheme(uri, resources, templates)
        return [(server, uri) for server in servers or [_NO_SERVER]]

    def with_links(self, result: Result, caller: Caller) -> JsonObject:
        """A tool's result, with each resource link made to lead back to that tool's server."""
        raw, server = result.raw, result.server
        blocks = raw.get("content")
        if (
            server not in self.sources
            or not isinstance(blocks, list)
            or not any(map(_is_link, blocks))
        ):
            return raw
        return {**raw, "content": [self._link(block, server, caller) for block in blocks]}

    def _link(self, block: Any, server: str, caller: Caller) -> Any:
        if not _is_link(block) or block["uri"].startswith("toolsift:"):
            return block
        uri = block["uri"]
        owner = self._owner(uri, caller) or self._linked_by.setdefault((caller.user, uri), server)
        if len(self._linked_by) > _MAX_REMEMBERED_LINKS:
            self._linked_by.popitem(last=False)
        # A client fetches a web link by itself.
        if owner == server or uri.startswith(("https://", "http://")):
            return block
        return {**block, "uri": uris.qualified(server, uri)}

    def _prompt(self, name: str, caller: Caller) -> tuple[str, str, ServerError]:
        """A prompt's server, its own name there, and the error if that leads nowhere.

        A bare name works while only one server has it.
        """
        named = self._named(self._listings("prompts", caller))
        alike = [listed for listed, (_, prompt) in named.items() if prompt["name"] == name]
        choices = f": use {' or '.join(alike)}" if alike else ""
        unknown = ServerError(INVALID_PARAMS, f"Unknown prompt {name[:200]}{choices}")
        if name in named or len(alike) == 1:
            server, prompt = named.get(name) or named[alike[0]]
            return server, prompt["name"], unknown
        server, _, own = name.partition(SEPARATOR)  # The list may be behind; the server knows best.
        return (server, own, unknown) if own else (_NO_SERVER, name, unknown)

    def _listings(self, kind: Kind, caller: Caller) -> dict[str, list[JsonObject]]:
        """An entry without its name or URI is left out: a client would refuse the whole list."""
        key = _KEY[kind]
        return {
            name: [
                entry
                for entry in source.listing(kind, caller)
                if isinstance(as_object(entry).get(key), str)
            ]
            for name, source in self.sources.items()
            if self.allows(name, caller)
        }


def not_found(uri: str, client: Client, why: str = "Resource not found") -> ServerError:
    return ServerError(INVALID_PARAMS if client.modern else RESOURCE_NOT_FOUND, why, {"uri": uri})


def _is_link(block: Any) -> bool:
    is_link = isinstance(block, dict) and block.get("type") == "resource_link"
    return is_link and isinstance(block.get("uri"), str)


def _only(params: JsonObject, *keys: str) -> JsonObject:
    return {key: params[key] for key in keys if params.get(key) is not None}


def _qualified_contents(result: JsonObject, server: str) -> JsonObject:
    contents = result.get("contents")
    parts = map(as_object, contents if isinstance(contents, list) else [])
    renamed = [{**part, "uri": uris.qualified(server, str(part.get("uri")))} for part in parts]
    return {**result, "contents": renamed}
