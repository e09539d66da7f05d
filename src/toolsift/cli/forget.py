"""`toolsift forget`"""

from contextlib import closing
from typing import Annotated

import typer

from toolsift.base.caller import names_of
from toolsift.cli.common import ConfigOption, JsonOption, print_json, say, store_for
from toolsift.toolbox.returns import forget_shapes


def command(
    config: ConfigOption = None,
    user: Annotated[str | None, typer.Option(help="Only what this user taught it.")] = None,
    as_json: JsonOption = False,
) -> None:
    """Erase what has been learned from use."""
    with closing(store_for(config)) as store:
        count = (
            store.forget_uses(None) if user is None else sum(map(store.forget_uses, names_of(user)))
        )
        for name in [None] if user is None else names_of(user):
            forget_shapes(store, name)
    if as_json:
        print_json({"forgotten": count})
    else:
        say(f"Forgot {count:,} search{'' if count == 1 else 'es'}.")
