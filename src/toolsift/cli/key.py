"""`toolsift key`"""

import re
import time
from contextlib import closing, suppress
from datetime import UTC, datetime
from typing import Annotated

import typer

from toolsift.base.caller import KEY_PREFIX
from toolsift.base.errors import InputError
from toolsift.base.jsonvalue import JsonObject
from toolsift.cli.common import ConfigOption, JsonOption, print_json, print_table, say, warn
from toolsift.config import Config, load_config
from toolsift.server.access import keys
from toolsift.store import Store, open_store
from toolsift.toolbox.audit import FORMAT_VERSION

app = typer.Typer(
    help="Manage the API keys of a gateway on HTTP.",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
)

_UNIT_SECONDS = {"s": 1, "m": 60, "h": 3600, "d": 86400, "w": 7 * 86400, "y": 365 * 86400}
_LONGEST_LIFE_SECONDS = 100 * _UNIT_SECONDS["y"]


@app.command()
def create(
    user: Annotated[str, typer.Argument(help="Whose key it is. Policy knows them as key:USER.")],
    group: Annotated[list[str] | None, typer.Option(help="A group for policy. Repeatable.")] = None,
    expires: Annotated[
        str | None, typer.Option(help="After a time such as 12h or 90d, or at a date (UTC).")
    ] = None,
    config: ConfigOption = None,
    as_json: JsonOption = False,
) -> None:
    """Make a key and print it. Only its hash is stored, so it cannot be shown again."""
    until = None if expires is None else _expiry(expires)
    settings = load_config(config)
    with closing(open_store(settings.store)) as store:
        secret, key = keys.create_key(store, user, group or (), until)
        _record("key_create", key, settings, store)
    if as_json:
        print_json({"key": secret, **_shown(key)})
    else:
        say(secret)
        warn(f"Made key {key.id} for {key.user}. Copy it now: it cannot be shown again.")
    if not settings.auth.keys:
        warn(f"The gateway takes keys only with `auth: {{keys: true}}` in {settings.path}.")


@app.command("list")
def list_all(config: ConfigOption = None, as_json: JsonOption = False) -> None:
    """Show each key's id, user, groups and state."""
    with closing(open_store(load_config(config).store)) as store:
        shown = [_shown(key) for key in keys.read_keys(store).values()]
    if as_json:
        print_json({"keys": shown})
    elif shown:
        columns = ["id", "user", "groups", "state", "created", "expires"]
        rows = [{**key, "groups": ", ".join(key["groups"])} for key in shown]
        print_table(columns, [[row[name] or "-" for name in columns] for row in rows])
    else:
        say("There are no keys. `toolsift key create USER` makes one.")


@app.command()
def revoke(
    key: Annotated[str | None, typer.Argument(help="Its id, or the key itself.")] = None,
    user: Annotated[
        str | None,
        typer.Option(help="Revoke every key of this user, and delete their credentials."),
    ] = None,
    config: ConfigOption = None,
    as_json: JsonOption = False,
) -> None:
    """End a key. Every replica refuses it within a few seconds."""
    if (key is None) == (user is None):
        raise InputError("Give either a key's id or --user.")
    named = (key or "").strip()
    key_id = keys.id_of(named) or named.lower()
    owner = KEY_PREFIX + (user or "").lower().removeprefix(KEY_PREFIX)
    settings = load_config(config)
    with closing(open_store(settings.store)) as store:
        chosen = [k for k in keys.read_keys(store).values() if key_id == k.id or owner == k.user]
        if not chosen:
            raise InputError(
                "There is no such key. Give an id from `toolsift key list`, or --user."
            )
        revoked = [keys.revoke_key(store, found) for found in chosen]
        for found in revoked:
            _record("key_revoke", found, settings, store)
        if user is not None:  # Else whoever next got a key under that name would have them.
            from toolsift.sources.mcp.credentials import forget_user

            if count := forget_user(store, owner):
                warn(f"Deleted their credentials for {count} server(s).")
    if as_json:
        print_json({"keys": [_shown(found) for found in revoked]})
    else:
        say("\n".join(f"Revoked key {found.id} of {found.user}." for found in revoked))


def _record(event: str, key: keys.ApiKey, settings: Config, store: Store) -> None:
    if settings.audit.enabled:
        record = {"version": FORMAT_VERSION, "id": f"{event}-{key.id}", "time": time.time()}
        facts = {"event": event, "user": key.user, "key": key.id, "groups": list(key.groups)}
        store.append_audit([record | facts])


def _expiry(text: str) -> float:
    now, moment = time.time(), 0.0
    if span := re.fullmatch(r"([0-9]{1,9}) ?([smhdwy])", text.strip().lower()):
        moment = now + int(span[1]) * _UNIT_SECONDS[span[2]]
    else:
        with suppress(ValueError):
            date = datetime.fromisoformat(text.strip())
            moment = date.replace(tzinfo=date.tzinfo or UTC).timestamp()
    if not now < moment <= now + _LONGEST_LIFE_SECONDS:
        raise InputError(
            "--expires takes a time such as 30m, 12h, 90d or 1y, or a date such as 2030-01-31, "
            "within the next 100 years."
        )
    return moment


def _shown(key: keys.ApiKey) -> JsonObject:
    times = {"created": key.created, "expires": key.expires, "revoked": key.revoked}
    return {
        "id": key.id,
        "user": key.user,
        "groups": list(key.groups),
        "state": key.state,
        **{
            name: at and f"{datetime.fromtimestamp(at, UTC):%Y-%m-%dT%H:%M:%SZ}"
            for name, at in times.items()
        },
    }
