"""Carries a plan out."""

import os
import tempfile
import time
from pathlib import Path

from toolsift.base.errors import InputError
from toolsift.base.files import write_file
from toolsift.hosts.hostfile import read_bytes
from toolsift.hosts.plan import Plan, plan_one
from toolsift.hosts.record import Change, Step, backups_folder, fingerprint, read_steps, write_steps
from toolsift.hosts.undo import take_back_config


def apply(shown: Plan) -> Step:
    """The host's file is written last, so a failure before that leaves the host as it was."""
    site = shown.site
    assert shown.gateway
    # Hosts rewrite their files all the time, also while the question is on the screen.
    plan = plan_one(site, shown.config, shown.gateway.keys[-1])
    if plan.moves != shown.moves or plan.gateway is None:
        raise InputError(
            f"The servers in {site.path} changed meanwhile. Run `toolsift init` again."
        )
    if not os.access(site.path, os.W_OK):
        raise InputError(f"{site.path} is read-only. Make it writable, or edit it by hand.")
    folder = _new_backup_folder(site.dialect.name)
    old_config = read_bytes(plan.config) if plan.config.exists() else None
    step = Step(
        host=site.dialect.name,
        scope=site.scope,
        file=_backed_up(site.path, plan.before, plan.after, folder),
        config=_backed_up(plan.config, old_config, plan.config_text.encode(), folder),
        moved=list(plan.moves),
        gateway=plan.gateway.keys,
        added_gateway=not plan.has_gateway,
    )
    steps = read_steps()
    write_steps([*steps, step])
    try:
        write_file(plan.config, plan.config_text, private=True)
        write_file(site.path, plan.after)
    except InputError:
        take_back_config(step)
        write_steps(steps)
        raise
    return step


def _new_backup_folder(host: str) -> Path:
    try:
        backups_folder().mkdir(parents=True, exist_ok=True)
        prefix = time.strftime(f"{host}-%Y%m%d-%H%M%S-")
        return Path(tempfile.mkdtemp(prefix=prefix, dir=backups_folder()))
    except OSError as error:
        raise InputError(
            f"Cannot write in {backups_folder()}: {error.strerror}. Set TOOLSIFT_HOME to a folder "
            "that you can write in."
        ) from None


def _backed_up(path: Path, before: bytes | None, after: bytes, folder: Path) -> Change:
    if before is None:
        return Change(path=path, backup=None, digest=fingerprint(after))
    write_file(folder / path.name, before, private=True)
    return Change(path=path, backup=folder / path.name, digest=fingerprint(after))
