"""What every command needs, also one that starts without the command line's libraries."""

import logging
import sys
from collections.abc import Iterator
from contextlib import contextmanager

from toolsift.base.environ import default_for_itself
from toolsift.base.errors import InputError, ToolsiftError


def set_up_process() -> None:
    # BLAS's threads would spin on after each search's one small product.
    default_for_itself("OPENBLAS_NUM_THREADS", "1")
    logging.basicConfig(level=logging.WARNING, format="toolsift: %(message)s")
    for stream in (sys.stdout, sys.stderr):
        if hasattr(stream, "reconfigure"):
            stream.reconfigure(errors="backslashreplace")


@contextmanager
def exit_on_error() -> Iterator[None]:
    try:
        yield
    except ToolsiftError as error:
        from toolsift.catalog.hidden import strip_hidden

        print(f"toolsift: {strip_hidden(str(error))}", file=sys.stderr)
        sys.exit(2 if isinstance(error, InputError) else 1)
