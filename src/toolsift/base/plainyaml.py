"""YAML read as JSON values, by the YAML 1.2 core schema.

PyYAML follows 1.1, where `no` is false, `12:30` is 750 and `007` is 7. Those would change a
server's arguments without a word.
"""

import re
from typing import Any

import yaml

from toolsift.base.errors import InputError

MAX_EXPANDED_NODES = 2_000_000

_SCALARS = {
    "bool": (r"true|True|TRUE|false|False|FALSE", "tTfF"),
    "null": (r"~|null|Null|NULL|", ["~", "n", "N", ""]),
    "int": (r"-?(?:0|[1-9][0-9]*)", "-0123456789"),
    "float": (r"-?(?:0|[1-9][0-9]*)(?:\.[0-9]+)?(?:[eE][-+]?[0-9]+)?", "-0123456789"),
    "merge": (r"<<", "<"),
}

# Text copied from a web page has no-break spaces, which YAML would read as part of a key.
_LAYOUT = re.compile(r"(?m)^(?:[ \xa0]|-(?=[ \xa0]))*(?:[\w.-]+:[ \xa0]+)?")


class _Loader(yaml.SafeLoader):
    yaml_implicit_resolvers: dict[Any, Any] = {}  # noqa: RUF012


for _kind, (_pattern, _first) in _SCALARS.items():
    _Loader.add_implicit_resolver(
        f"tag:yaml.org,2002:{_kind}", re.compile(f"(?:{_pattern})$"), list(_first)
    )


def plainly_spaced(text: str) -> str:
    return _LAYOUT.sub(lambda found: found[0].replace("\xa0", " "), text)


def load_yaml(text: str, where: str) -> Any:
    try:
        loader = _Loader(plainly_spaced(text))
        root = loader.get_single_node()
        if root is None:
            return None
        _check(root, where)
        return loader.construct_document(root)
    except yaml.MarkedYAMLError as error:
        line = f", line {error.problem_mark.line + 1}" if error.problem_mark else ""
        raise InputError(
            f"{where}{line}: {error.problem}. Indent with spaces, and quote a value that "
            "starts with a sign such as * or {, or holds a colon."
        ) from None
    except (yaml.YAMLError, ValueError):
        raise InputError(f"{where} is not YAML text. Save it as plain UTF-8.") from None
    except RecursionError:
        raise InputError(f"{where} is nested too deeply. Flatten it.") from None


def _check(root: yaml.Node, where: str) -> None:
    """Refuse a repeated key, which would drop the first value, and aliases that explode."""
    waiting = [root]
    for _ in range(MAX_EXPANDED_NODES):
        if not waiting:
            return
        node = waiting.pop()
        if isinstance(node, yaml.SequenceNode):
            waiting.extend(node.value)
        elif isinstance(node, yaml.MappingNode):
            seen: set[str] = set()
            for key, value in node.value:
                if str(key.value) in seen and key.value != "<<":
                    raise InputError(
                        f"{where}, line {key.start_mark.line + 1}: the key {key.value!r} is "
                        "repeated. Merge the two entries."
                    )
                seen.add(str(key.value))
                waiting.append(value)
    raise InputError(f"{where} expands to too many values. Remove the nested aliases.")
