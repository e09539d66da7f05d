"""The typed sections of the config file."""

from pydantic import BaseModel, ConfigDict


class Section(BaseModel):
    """A part of the config. An unknown key is an error: a typo must not turn a rule off."""

    model_config = ConfigDict(
        frozen=True,
        extra="forbid",
        validate_by_name=True,
        hide_input_in_errors=True,
        defer_build=True,
    )
