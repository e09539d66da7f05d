"""Carries a plan out, and undoes it while keeping what was edited since."""

import os
import tempfile
import time
from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from toolsift.base.errors import InputError
from toolsift.base.files import write_file
from toolsift.base.jsonvalue import as_object
from toolsift.hosts.gateway import served_by
from toolsift.hosts.hostfile import HostFile, read_bytes
from toolsift.hosts.plan import Plan, plan_one
from toolsift.hosts.record import Change, Step, backups_folder, fingerprint, read_steps, write_steps


def apply(shown: Plan) -> Step:
    """The host's file is written last, so a failure before that leaves the host as it was."""
    location = shown.location
    assert shown.gateway
    # Hosts rewrite their files all the time, also while the question is on the screen.
    plan = plan_one(location, shown.config, shown.gateway.keys[-1])
    if plan.moves != shown.moves or plan.gateway is None:
        raise InputError(
            f"The servers in {location.path} changed meanwhile. Run `toolsift init` again."
        )
    for path in (location.path, *plan.rule_files):
        if path.exists() and not os.access(path, os.W_OK):
            raise InputError(f"{path} is read-only. Make it writable, or edit it by hand.")
    folder = _new_backup_folder(location.dialect.name)
    old_config = read_bytes(plan.config) if plan.config.exists() else None
    rule_files = [
        _backed_up(path, read_bytes(path) if path.exists() else None, content, folder / str(number))
        for number, (path, content) in enumerate(plan.rule_files.items(), 1)
    ]
    step = Step(
        host=location.dialect.name,
        scope=location.scope,
        file=_backed_up(location.path, plan.before, plan.after, folder),
        config=_backed_up(plan.config, old_config, plan.config_text.encode(), folder),
        moved=list(plan.moves),
        gateway=plan.gateway.keys,
        added_gateway=not plan.has_gateway,
        grants=plan.grants,
        rule_files=rule_files,
    )
    steps = read_steps()
    write_steps([*steps, step])
    try:
        write_file(plan.config, plan.config_text, private=True)
        for path, content in plan.rule_files.items():
            write_file(path, content)
        write_file(location.path, plan.after)
    except InputError:
        _restore_rule_files(step)
        _restore_config(step)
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


@dataclass
class Undone:
    step: Step
    notes: list[str] = field(default_factory=list)
    error: str = ""


def undo(hosts: Collection[str] = (), *, dry_run: bool = False) -> list[Undone]:
    """Newest first. A step that fails stays on record, with the earlier ones of its file."""
    steps = read_steps()
    outcomes: list[Undone] = []
    for step in reversed(list(steps)):
        failed = {outcome.step.file.path for outcome in outcomes if outcome.error}
        if (hosts and step.host not in hosts) or step.file.path in failed:
            continue
        outcomes.append(outcome := Undone(step))
        if dry_run:
            continue
        try:
            outcome.notes += _restore_host_file(step)
            _restore_rule_files(step)
            if kept := _restore_config(step):
                outcome.notes.append(f"The gateway's config was edited since. It is kept: {kept}")
        except InputError as error:
            outcome.error = str(error)
        else:
            steps.remove(step)
            write_steps(steps)
    return outcomes


def _restore_host_file(step: Step) -> list[str]:
    path, backup = step.file.path, step.file.backup
    assert backup
    if not path.exists():
        return [f"The file is gone, so it was not made again. Its backup is {backup}"]
    if fingerprint(read_bytes(path)) == step.file.digest:
        write_file(path, read_bytes(backup))
        return []
    now, then = HostFile(path), HostFile(backup)
    missing = [keys for keys in step.moved if now.value_at(keys) is None]
    section = step.gateway[:-1]
    gateways = [
        (*section, name)
        for name, entry in as_object(now.value_at(section)).items()
        if step.added_gateway and served_by(entry) == step.config.path
    ]
    revoked = [grant for grant in step.grants if grant.path == path]
    write_file(path, now.edited([then.copy_of(k) for k in missing], gateways, revoked=revoked))
    newer = [k[-1] for k in step.moved if k not in missing and now.value_at(k) != then.value_at(k)]
    return [
        "The file was edited since, and those edits are kept.",
        *(f"It has a newer {name}, which stays. The older one is in {backup}" for name in newer),
    ]


def _restore_rule_files(step: Step) -> None:
    """Take the gateway's allow rules out again, and keep any other edit."""
    for change in (change for change in step.rule_files if change.path.is_file()):
        now = HostFile(change.path)
        revoked = [grant for grant in step.grants if grant.path == change.path and now.has(grant)]
        if fingerprint(now.content) != change.digest:
            if revoked:
                write_file(change.path, now.edited(revoked=revoked))
        elif change.backup:
            write_file(change.path, read_bytes(change.backup))
        else:
            change.path.unlink()
            with suppress(OSError):
                change.path.parent.rmdir()


def _restore_config(step: Step) -> Path | None:
    """Put the gateway's config as it was before the step. Returns where edits to it are kept."""
    path, kept = step.config.path, None
    earlier = read_bytes(step.config.backup) if step.config.backup else None
    content = read_bytes(path) if path.exists() else earlier
    if content is not None and content != earlier and fingerprint(content) != step.config.digest:
        folder = step.file.backup.parent if step.file.backup else backups_folder()
        kept = folder / f"edited-{path.name}"
        write_file(kept, content, private=True)
    if earlier is None:
        path.unlink(missing_ok=True)
    else:
        write_file(path, earlier, private=True)
    return kept
