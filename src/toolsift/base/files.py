"""Files as people save them, and writes that never leave half a file."""

import codecs
import os
import re
from pathlib import Path
from typing import Any

from toolsift.base.errors import InputError
from toolsift.base.jsonvalue import decode, nested_deeper_than

MAX_FILE_BYTES = 512 * 2**20
MAX_NESTING = 200


def home() -> Path:
    """The folder of all stored state."""
    if moved := os.environ.get("TOOLSIFT_HOME"):
        return Path(moved).expanduser()
    import platformdirs

    return platformdirs.user_data_path("toolsift", appauthor=False)


def read_text(path: Path, *, max_bytes: int = MAX_FILE_BYTES) -> str:
    """The file's text with LF line ends, whatever editor or shell wrote it."""
    try:
        with path.open("rb") as file:
            too_large = os.fstat(file.fileno()).st_size > max_bytes
            data = b"" if too_large else file.read(max_bytes + 1)
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}. Check the path.") from None
    if too_large or len(data) > max_bytes:
        raise InputError(f"{path} is over the limit of {max_bytes:,} bytes. Split or shorten it.")
    try:
        return re.sub(r"\r\n?", "\n", data.decode(encoding_of(data)))
    except UnicodeDecodeError:
        raise InputError(f"{path} is not text. Save it as UTF-8.") from None


def encoding_of(data: bytes) -> str:
    if data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return "utf-16"
    if data.startswith(codecs.BOM_UTF8):
        return "utf-8-sig"
    if b"\0" in data[:2]:
        return "utf-16-be" if data[0] == 0 else "utf-16-le"
    try:
        data.decode()
    except UnicodeDecodeError:
        return "cp1252"
    return "utf-8"


def lossless_encoding(content: bytes) -> str:
    """One that leaves a byte order mark in the text, so that it is written back."""
    encoding = encoding_of(content)
    if encoding == "utf-16":
        return "utf-16-le" if content.startswith(codecs.BOM_UTF16_LE) else "utf-16-be"
    return encoding.removesuffix("-sig")


def unfenced(text: str) -> str:
    """The text without the Markdown fence of a pasted block. Lines keep their numbers."""
    fenced = re.fullmatch(r"(\s*)```[\w-]*[ \t]*(\n.*\n)```\s*", text, re.DOTALL)
    return fenced[1] + fenced[2] if fenced else text


def parse_json(text: str, where: str) -> Any:
    """Parse JSON that may have comments and trailing commas. `where` opens any error."""
    try:
        value = decode(text)
    except ValueError:
        value = _parse_lenient_json(unfenced(text), where)
    return _within_nesting(value, where)


def _parse_lenient_json(text: str, where: str) -> Any:
    import pyjson5

    try:
        return pyjson5.decode(text, maxdepth=MAX_NESTING)
    except pyjson5.Json5NestingTooDeep:
        raise _too_deep(where) from None
    except pyjson5.Json5Exception as error:
        near = re.search(r"near (\d+)", str(error))
        line = text.count("\n", 0, int(near[1]) - 1 if near else len(text)) + 1
        place = f"{where}, line {line}" if "\n" in text else where
        raise InputError(
            f"{place}: this is not valid JSON. Look for a missing comma, quote or bracket."
        ) from None


def parse_yaml(text: str, where: str) -> Any:
    """Parse YAML, or JSON with comments. Dates stay text, as JSON has none."""
    text = unfenced(text)
    if re.match(r"\s*(\{|\[|//|/\*)", text):
        try:
            return parse_json(text, where)
        except InputError:
            if re.match(r'\s*(\{\s*"|//|/\*)', text):
                raise
    from toolsift.base.plainyaml import load_yaml

    return _within_nesting(load_yaml(text, where), where)


def _within_nesting(value: Any, where: str) -> Any:
    if nested_deeper_than(value, MAX_NESTING):
        raise _too_deep(where)
    return value


def _too_deep(where: str) -> InputError:
    return InputError(f"{where} is nested more than {MAX_NESTING} levels deep. Flatten it.")


def fold_key(key: object) -> str:
    """A key without its letter case and separators: `max_tokens` and `maxTokens` are one."""
    return re.sub(r"[-_\s]", "", str(key)).lower()


def is_version(stated: object, version: int) -> bool:
    """An editor or a spreadsheet may save 1 as "1" or 1.0."""
    return str(stated).strip().removesuffix(".0") == str(version)


def write_file(path: Path, data: str | bytes, *, private: bool = False) -> None:
    """Replace the file in one step. It keeps its mode; a `private` one is the user's alone."""
    content = data.encode() if isinstance(data, str) else data
    try:
        if path.exists() and not path.is_file():
            path.write_bytes(content)  # A device or a pipe, such as /dev/stdout.
        else:
            _replace(path.resolve(), content, private)
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror}. Choose another path.") from None


def _replace(target: Path, content: bytes, private: bool) -> None:
    target.parent.mkdir(parents=True, exist_ok=True)
    draft = target.with_name(f".{target.name}.{os.urandom(4).hex()}")
    kept_mode = target.stat().st_mode & 0o777 if target.exists() and not private else None
    mode = 0o600 if private or kept_mode is not None else 0o666
    try:
        with open(draft, "xb", opener=lambda name, flags: os.open(name, flags, mode)) as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        if kept_mode is not None:
            draft.chmod(kept_mode)
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)
