"""Server entries as people find them: a snippet for some host, or a registry's `server.json`."""

import re
from pathlib import Path
from typing import Any

from toolsift.base.errors import InputError
from toolsift.base.files import unfenced
from toolsift.base.jsonvalue import JsonObject, as_object
from toolsift.config import dialects
from toolsift.config.document import Document, Fault, parse_document
from toolsift.config.entries import translate
from toolsift.config.variables import Unusable, optional

_RUNNERS = {"npm": ["npx", "-y"], "pypi": ["uvx"], "oci": ["docker", "run", "-i", "--rm"]}


def entries_of(text: str, origin: Path) -> dict[str, JsonObject]:
    """In toolsift's form, by name. One without a name is under "". Raises `InputError`."""
    text = unfenced(text)
    if re.match(r'\s*"[^"\n]*"\s*:', text):  # Copied from inside an object.
        text = f"{{{text}\n}}"
    document = parse_document(origin, text)
    data = as_object(document.data.get("server")) or document.data
    try:
        if isinstance(data.get("packages") or data.get("remotes"), list):
            return {str(data.get("name", "")).rpartition("/")[2]: _of_registry(data)}
        if entries := _of_host(document):
            return entries
    except Fault as fault:
        raise InputError(document.explain(fault)) from None
    except Unusable as error:
        raise InputError(f"{origin} cannot be added. {error}") from None
    except (KeyError, TypeError, AttributeError):
        raise InputError(
            f"{origin} is not a valid server.json. Give its command instead."
        ) from None
    raise InputError(f"{origin} holds no server. An entry has a `command` or a `url`.")


def _of_host(document: Document) -> dict[str, JsonObject]:
    dialect = dialects.dialect_of(document)
    if dialects.is_entry(document.data):
        return {"": translate(document.data, dialect, document, ())}
    return {
        name: translate(entry, dialect, document, (*section, name))
        for section in dialects.server_sections(document, dialect)
        for name, entry in dialects.entries_in(document, section).items()
    }


def _of_registry(server: JsonObject) -> JsonObject:
    """Its first package that runs on stdio, or else its first remote."""
    for package in server.get("packages") or ():
        is_stdio = as_object(package.get("transport")).get("type", "stdio") == "stdio"
        if is_stdio and package["registryType"] in _RUNNERS:
            return _of_package(package)
    for remote in server.get("remotes") or ():
        entry = {"url": _filled(remote["url"], remote), "headers": _pairs(remote.get("headers"))}
        entry["transport"] = "sse" if remote["type"] == "sse" else "http"
        return {key: value for key, value in entry.items() if value}
    raise Unusable("It has no remote, and no npm, PyPI or OCI package that runs on stdio.")


def _of_package(package: JsonObject) -> JsonObject:
    kind, name, version = package["registryType"], package["identifier"], package.get("version")
    command, *args = _RUNNERS[kind]
    env = _pairs(package.get("environmentVariables"))
    args += [word for word in _words(package.get("runtimeArguments")) if word not in args]
    if kind == "oci":
        args += [word for variable in env for word in ("-e", variable)]
        is_tagged = ":" in name.rpartition("/")[2]
        args.append(f"{name}:{version}" if version and not is_tagged else name)
    else:
        args.append(f"{name}@{version}" if version else name)
    args += _words(package.get("packageArguments"))
    return {"command": command, "args": args} | ({"env": env} if env else {})


def _words(arguments: Any) -> list[str]:
    words = []
    for argument in arguments or ():
        flag = [argument["name"]] if argument.get("type") == "named" else []
        if "value" in argument or "default" in argument or argument.get("isRequired"):
            words += [*flag, _value(argument, argument.get("valueHint") or argument.get("name"))]
    return words


def _pairs(inputs: Any) -> dict[str, str]:
    return {given["name"]: _value(given, given["name"]) for given in inputs or ()}


def _value(given: JsonObject, name: str | None) -> str:
    """What the user must supply becomes a variable, so that no secret is asked for or written."""
    if "value" in given:
        return _filled(str(given["value"]), given)
    if "default" in given:
        return str(given["default"])
    variable = re.sub(r"\W+", "_", name or "value", flags=re.ASCII).strip("_").upper()
    return f"${{{variable}}}" if given.get("isRequired") else optional(variable)


def _filled(text: str, holder: JsonObject) -> str:
    for name, given in as_object(holder.get("variables")).items():
        text = text.replace(f"{{{name}}}", _value({"isRequired": True} | given, name))
    return text
