"""The `toolsift` command. A command's module loads only when that command is wanted."""

import functools
import inspect
from collections.abc import Callable
from dataclasses import fields, is_dataclass
from importlib import import_module
from typing import Annotated, Any, ClassVar

import typer
from typer.core import TyperGroup

from toolsift import __version__
from toolsift.cli.setup import exit_on_error, set_up_process


def _with_groups(command: Callable[..., None]) -> Callable[..., None]:
    """A parameter whose type is a dataclass stands for one flag for each of its fields."""
    flags: list[inspect.Parameter] = []
    groups: dict[str, Any] = {}
    for own in inspect.signature(command).parameters.values():
        if isinstance(own.annotation, type) and is_dataclass(own.annotation):
            groups[own.name] = own.annotation
            flags += inspect.signature(own.annotation).parameters.values()
        else:
            flags.append(own.replace(kind=own.KEYWORD_ONLY))

    @functools.wraps(command)
    def gathered(**given: Any) -> None:
        for name, group in groups.items():
            given[name] = group(**{field.name: given.pop(field.name) for field in fields(group)})
        command(**given)

    gathered.__dict__["__signature__"] = inspect.Signature(flags)
    gathered.__annotations__ = {flag.name: flag.annotation for flag in flags}
    return gathered


class _Commands(TyperGroup):
    """Runs `command`, or the subcommands of `app`, from the module named after the command."""

    module_prefix = ""
    names: ClassVar[tuple[str, ...]] = (
        *("demo", "init", "serve", "status", "stop", "doctor", "login"),
        *("add", "remove", "enable", "disable", "restart", "logs", "ui"),
        *("search", "list", "describe", "call", "run", "read", "ask", "snapshot"),
        *("policy", "approve", "stats", "forget", "key"),
        *("lint", "rewrite", "queries", "propose", "report", "eval", "check", "diff"),
    )

    def list_commands(self, ctx: Any) -> list[str]:
        return [name for name in self.names if self.get_command(ctx, name)]

    def get_command(self, ctx: Any, cmd_name: str) -> Any:
        if cmd_name not in self.names:
            return None
        if cmd_name not in self.commands:
            self.commands[cmd_name] = typer.main.get_command(self._load(cmd_name))
            self.commands[cmd_name].name = cmd_name
        return self.commands[cmd_name]

    def _load(self, name: str) -> typer.Typer:
        if name == "eval":
            return _eval
        module = import_module(f"toolsift.cli.{self.module_prefix}{name}")
        if hasattr(module, "app"):
            loaded: typer.Typer = module.app
            return loaded
        single = typer.Typer(add_completion=False, rich_markup_mode=None)
        single.command(name, **getattr(module, "COMMAND_OPTIONS", {}))(_with_groups(module.command))
        return single

    def resolve_command(self, ctx: Any, args: list[str]) -> Any:
        if args[0] not in self.names:
            self.list_commands(ctx)  # The "did you mean" hint looks at the loaded commands.
        return super().resolve_command(ctx, args)

    def invoke(self, ctx: Any) -> Any:
        with exit_on_error():
            return super().invoke(ctx)


class _EvalCommands(_Commands):
    module_prefix = "eval_"
    names = ("retrieval", "selection", "tasks", "ablation")


def _group(commands: type[_Commands], *, completion: bool) -> typer.Typer:
    return typer.Typer(
        cls=commands,
        no_args_is_help=True,
        add_completion=completion,
        rich_markup_mode=None,
        pretty_exceptions_enable=False,
        context_settings={"help_option_names": ["-h", "--help"]},
    )


app = _group(_Commands, completion=True)
_eval = _group(_EvalCommands, completion=False)


@_eval.callback()
def _evaluate() -> None:
    """Measure retrieval, selection, whole tasks or a rewrite."""


def _show_version(wanted: bool) -> None:
    if wanted:
        print(f"toolsift {__version__}")
        raise typer.Exit


@app.callback()
def _toolsift(
    version: Annotated[
        bool,
        typer.Option("--version", callback=_show_version, is_eager=True, help="Show the version."),
    ] = False,
) -> None:
    """Give a model the few right MCP tools, validated, governed and bounded."""


def main() -> None:
    set_up_process()
    app(prog_name="toolsift")
