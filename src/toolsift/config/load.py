"""Finds and reads a config file."""

from pathlib import Path

from pydantic import ValidationError

from toolsift.config.model import Config
from toolsift.errors import ConfigError
from toolsift.files import parse_yaml, read_text


def load_config(path: str | Path | None = None) -> Config:
    path = Path(path or "toolsift.yaml")
    try:
        config = Config.model_validate(parse_yaml(read_text(path), str(path)))
    except ValidationError as error:
        raise ConfigError(f"{path}: {error}") from None
    return config.model_copy(update={"path": path.resolve()})
