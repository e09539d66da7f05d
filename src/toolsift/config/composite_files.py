"""Composites that are kept beside the config, in files of format version 1."""

from pathlib import Path
from typing import Any

from pydantic import Field

from toolsift.base.errors import ConfigError
from toolsift.base.files import is_version
from toolsift.config.document import Fault, dig, read_document
from toolsift.config.keys import validate
from toolsift.config.model import Config
from toolsift.config.sections import Section
from toolsift.config.sections.composites import Composites, CompositeSettings, check_composites

FORMAT_VERSION = 1


class CompositeFile(Section):
    version: int = FORMAT_VERSION
    composites: Composites = Field(default={})
    untried: dict[str, Any] = Field(default={})
    """Proposals that are not served until someone moves them under `composites`."""


def read_composite_file(path: Path) -> CompositeFile:
    document = read_document(path)
    try:
        version = dig(document.data, "version")
        if version is not None and not is_version(version, FORMAT_VERSION):
            raise Fault(("version",), f"this release cannot read version {version}. Upgrade it.")
        return validate(CompositeFile, document.data, document)
    except Fault as fault:
        raise ConfigError(document.explain(fault)) from None


def all_composites(config: Config) -> dict[str, CompositeSettings]:
    """The config's own, then each file's. Raises `Fault` and `ConfigError`."""
    found = dict(config.composites)
    for position, path in enumerate(config.composite_files):
        more = read_composite_file(path).composites
        try:
            if twice := sorted(found.keys() & more.keys()):
                raise ValueError(f"{twice[0]} is declared here and elsewhere. Remove one")
            check_composites(found := found | more)
        except ValueError as error:
            raise Fault(("composite_files", position), f"in {path}, {error}.") from None
    return found
