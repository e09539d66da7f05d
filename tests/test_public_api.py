"""The public surface is closed: a program that uses it never needs an internal name."""

import ast
import inspect
import re
import typing
from dataclasses import fields
from pathlib import Path

import pytest

import toolsift
from toolsift import AgentOptions, ReadQuery
from toolsift.agent.settings import AgentSettings
from toolsift.toolbox.model_tools import READ_RESULT, TOOLS

ROOT = Path(__file__).parent.parent
# Exported so that they can be named and passed on. Their members are not promised.
OPAQUE = {"Config", "Masker", "Policy", "ProviderRules", "SourcePool", "Store"}


def classes_in(hint):
    if inspect.isclass(hint):
        yield hint
    for inner in hint if isinstance(hint, list) else typing.get_args(hint):
        yield from classes_in(inner)


def annotated_parts(export):
    yield export
    for name, member in vars(export).items() if inspect.isclass(export) else ():
        member = getattr(member, "fget", None) or getattr(member, "func", None) or member
        member = getattr(member, "__func__", member)
        if inspect.isfunction(member) and (name == "__init__" or not name.startswith("_")):
            yield member


@pytest.mark.parametrize("name", sorted(set(toolsift.__all__) - OPAQUE))
def test_every_type_in_a_public_signature_is_exported(name):
    exports = {name: getattr(toolsift, name) for name in toolsift.__all__}
    hints = [
        hint
        for part in annotated_parts(exports[name])
        for hint in typing.get_type_hints(part, localns=exports).values()
    ]
    ours = {one for one in classes_in(hints) if one.__module__.startswith("toolsift")}
    assert ours <= set(exports.values())


def test_typed_keywords_are_the_ones_that_are_taken():
    settings = {field.name: field.type for field in fields(AgentSettings)}
    assert AgentOptions.__annotations__ == settings
    assert {"result", *ReadQuery.__annotations__} == TOOLS[READ_RESULT].parameters.keys()


def test_examples_and_the_manual_use_public_names_only():
    programs = [path.read_text() for path in (ROOT / "examples").rglob("*.py")]
    for page in (ROOT / "docs").glob("*.md"):
        programs += re.findall(r"(?m)^from toolsift\S* import .*$", page.read_text())
    imports = [
        (node.module, alias.name)
        for program in programs
        for node in ast.walk(ast.parse(program))
        if isinstance(node, ast.ImportFrom) and node.module.startswith("toolsift")
        for alias in node.names
    ]
    public = {("toolsift", name) for name in toolsift.__all__}
    for module in ("pydantic_ai", "openai_agents", "langchain", "fastmcp"):
        source = (ROOT / "src/toolsift/integrations" / f"{module}.py").read_text()
        names = ast.literal_eval(re.search(r"__all__ = (.*)", source)[1])
        public |= {(f"toolsift.integrations.{module}", name) for name in names}
    assert imports
    assert not [
        (module, name)
        for module, name in imports
        if (module, name) not in public and module != "toolsift.testing"
    ]
