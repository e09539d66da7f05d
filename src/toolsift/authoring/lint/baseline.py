"""The baseline file, format version 1: findings that are known, and no longer reported."""

import json
from dataclasses import replace
from pathlib import Path

from toolsift.authoring.lint.findings import Report, fingerprint_of
from toolsift.base.errors import InputError
from toolsift.base.files import is_version, parse_json, read_text
from toolsift.base.jsonvalue import as_object

FORMAT_VERSION = 1


def baseline_text(report: Report) -> str:
    """One finding a line, in a fixed order, so that a diff shows what was accepted."""
    entries = sorted(
        {(each.code, tuple(sorted(each.tools)), each.about) for each in report.findings}
    )
    lines = [
        "  " + json.dumps({"code": code, "tools": tools} | ({"about": about} if about else {}))
        for code, tools, about in entries
    ]
    return f'{{"version": {FORMAT_VERSION}, "findings": [\n' + ",\n".join(lines) + "\n]}\n"


def read_baseline(path: Path) -> frozenset[str]:
    """The fingerprints of the accepted findings."""
    document = _lower_keys(parse_json(read_text(path), str(path)))
    version = document.get("version", FORMAT_VERSION)
    if not is_version(version, FORMAT_VERSION):
        raise InputError(
            f"{path} is a baseline of version {version}, and this release reads version "
            f"{FORMAT_VERSION}. Upgrade toolsift."
        )
    entries = document.get("findings")
    if not isinstance(entries, list):
        raise InputError(f"{path} is not a baseline. Write one with --write-baseline.")
    accepted = set()
    for position, entry in enumerate(map(_lower_keys, entries), 1):
        code, tools = entry.get("code"), entry.get("tools")
        if not isinstance(code, str) or not isinstance(tools, list):
            raise InputError(f'{path}: finding {position} needs a "code" and a list of "tools".')
        about = str(entry.get("about") or "")
        accepted.add(fingerprint_of(code.strip().upper(), map(str, tools), about))
    return frozenset(accepted)


def without_accepted(report: Report, accepted: frozenset[str]) -> Report:
    new = tuple(each for each in report.findings if each.fingerprint not in accepted)
    return replace(report, findings=new, accepted=len(report.findings) - len(new))


def _lower_keys(value: object) -> dict[str, object]:
    return {key.lower(): item for key, item in as_object(value).items()}
