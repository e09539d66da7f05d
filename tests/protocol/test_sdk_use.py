import ast
from pathlib import Path

import pytest

import toolsift


def private_uses(source):
    """The private names of the SDK that are imported, or reached from an imported name."""
    tree, paths, bound = ast.parse(source), [], set()
    for node in ast.walk(tree):
        if isinstance(node, ast.Import | ast.ImportFrom):
            for alias in node.names:
                path = f"{getattr(node, 'module', '')}.{alias.name}".lstrip(".")
                if path.split(".")[0] in ("mcp", "mcp_types"):
                    paths.append(path)
                    bound.add(alias.asname or alias.name.split(".")[0])
    reached = [ast.unparse(node) for node in ast.walk(tree) if isinstance(node, ast.Attribute)]
    paths += [path for path in reached if path.split(".")[0] in bound]
    return [path for path in paths if "._" in path]


@pytest.mark.parametrize(
    "source",
    ["import mcp.a._b", "from mcp._a import b", "from mcp import _a", "from mcp import a; a._b()"],
)
def test_a_private_use_is_found(source):
    assert private_uses(source)


def test_only_the_sdks_public_names_are_used():
    files = Path(toolsift.__file__).parent.rglob("*.py")
    assert {file: used for file in files if (used := private_uses(file.read_bytes()))} == {}
