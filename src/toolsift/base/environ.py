"""The variables that toolsift sets for itself, which are not for its servers to inherit."""

import os

SET_FOR_ITSELF: set[str] = set()


def default_for_itself(name: str, value: str) -> None:
    if name not in os.environ:
        os.environ[name] = value
        SET_FOR_ITSELF.add(name)
