"""Where sign-ins are kept."""

from pathlib import Path

from toolsift.files import home


def folder() -> Path:
    return home() / "sign-in"


def last_sign_in() -> int:
    """Changes whenever somebody signs in."""
    try:
        return (folder() / "about.json").stat().st_mtime_ns
    except OSError:
        return 0
