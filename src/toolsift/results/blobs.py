"""Images, sounds and other binary blocks, and the links that stand for large ones."""

import re
from dataclasses import dataclass
from typing import Any

from toolsift.base.jsonvalue import JsonObject, as_object
from toolsift.results.values import size_text

_LINK = re.compile(r"toolsift://result/([a-z0-9]{1,40})/([0-9]{1,9})")
_ANY_LINK = re.compile(r"\s*toolsift://results?/([a-z0-9]{1,40})(?:[/#?]\S*)?\s*")


@dataclass(frozen=True, slots=True)
class Blob:
    data: str
    """Base64."""
    mime_type: str
    is_media: bool
    """Hosts give it to the model as a picture or a sound. Others may arrive as base64 text."""

    @property
    def size(self) -> int:
        return len(self.data) * 3 // 4

    @property
    def label(self) -> str:
        return f"{self.mime_type}, {size_text(self.size)}"


def blob_in(block: Any) -> Blob | None:
    if not isinstance(block, dict):
        return None
    is_media = block.get("type") in ("image", "audio")
    holder = block if is_media else as_object(block.get("resource"))
    data, mime_type = holder.get("data" if is_media else "blob"), holder.get("mimeType")
    if not isinstance(data, str):
        return None
    if not isinstance(mime_type, str) or len(mime_type) > 120:
        mime_type = "application/octet-stream"
    return Blob(data, mime_type, is_media or mime_type.startswith("image/"))


def link_to(blob: Blob, handle: str, position: int) -> JsonObject:
    return {
        "type": "resource_link",
        "uri": f"toolsift://result/{handle}/{position}",
        "name": f"{handle}-{position}",
        "mimeType": blob.mime_type,
        "size": blob.size,
        "description": f"toolsift kept this ({blob.label}) out of the reply. "
        "Read it as a resource.",
    }


def parse_link(uri: str) -> tuple[str, int] | None:
    match = _LINK.fullmatch(uri)
    return (match[1], int(match[2])) if match else None


def link_among(arguments: JsonObject) -> tuple[str, str] | None:
    """The parameter whose value holds a link to a stored result, and that result's handle."""
    for name, value in arguments.items():
        parts = [value]
        for part in parts:  # It grows by the members of each.
            if isinstance(part, str):
                if len(part) < 200 and (link := _ANY_LINK.fullmatch(part)):
                    return name, link[1]
            elif isinstance(part, (dict, list)):
                parts += part.values() if isinstance(part, dict) else part
    return None


def link_refusal(tool: str, parameter: str, handle: str, *, scripts: bool) -> str:
    said = f"`{parameter}` holds a link that only toolsift can open. Nothing was sent."
    if not scripts:
        return f"{said} Pass the content itself, which read_result gives."
    return (
        f"{said} To pass that result whole, send a `script` in place of `name`: "
        f'await call("{tool}", {{..., "{parameter}": await result("{handle}")}})'
    )
