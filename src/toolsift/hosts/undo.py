"""Gives a host its servers back, and keeps what was edited since."""

from collections.abc import Collection
from dataclasses import dataclass, field
from pathlib import Path

from toolsift.base.errors import InputError
from toolsift.base.files import write_file
from toolsift.base.jsonvalue import as_object
from toolsift.hosts.gateway import served_by
from toolsift.hosts.hostfile import HostFile, read_bytes
from toolsift.hosts.record import Step, backups_folder, fingerprint, read_steps, write_steps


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
            if kept := take_back_config(step):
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
    write_file(path, now.edited([then.copy_of(keys) for keys in missing], gateways))
    newer = [k[-1] for k in step.moved if k not in missing and now.value_at(k) != then.value_at(k)]
    return [
        "The file was edited since, and those edits are kept.",
        *(f"It has a newer {name}, which stays. The older one is in {backup}" for name in newer),
    ]


def take_back_config(step: Step) -> Path | None:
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
