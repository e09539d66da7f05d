"""JMESPath expressions and `{{ }}` templates, as composites write them.

Everything here raises `ValueError` with the cause and the cure.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache, lru_cache
from typing import Any

from toolsift.base.jsonvalue import JsonObject, compact

Reference = tuple[str, str | None]
"""A name that an expression reads from its scope, and the field that it takes from that."""

# In these nodes only the first child sees the scope; the others see what it gives.
_CHAINS = frozenset(
    {"subexpression", "index_expression", "pipe", "flatten"}
    | {"projection", "value_projection", "filter_projection"}
)
_QUOTED_OR_BRACE = re.compile(r"""'(?:\\.|[^'\\])*'|"(?:\\.|[^"\\])*"|`(?:\\.|[^`\\])*`|[{}]""")


@dataclass(frozen=True, slots=True)
class Expression:
    text: str
    parsed: Any
    references: frozenset[Reference]

    def evaluate(self, scope: JsonObject) -> Any:
        from jmespath.exceptions import JMESPathTypeError

        try:
            return self.parsed.search(scope, _options())
        except JMESPathTypeError as error:
            # The library's own message quotes the whole value, which may be huge.
            wanted = " or ".join(error.expected_types)
            problem = f"{error.function_name}() takes {wanted}, and got {error.actual_type}"
            raise ValueError(f"in `{self.text}`, {problem}") from None
        except (TypeError, ValueError) as error:
            raise ValueError(f"`{self.text}` failed: {error}") from None


@lru_cache(maxsize=4096)
def expression(text: str) -> Expression:
    import jmespath

    source = text.strip()
    if source.startswith("{{") and source.endswith("}}"):
        source = source[2:-2].strip()
    try:
        parsed = jmespath.compile(source)
        references = frozenset(_references(parsed.parsed, in_scope=True))
    except RecursionError:
        raise ValueError("an expression is nested too deeply") from None
    except ValueError as error:
        reason = str(error).splitlines()[0].removesuffix(", for expression:").rstrip(":")
        raise ValueError(f"`{source}` is not a valid expression: {reason}") from None
    return Expression(source, parsed, references)


def _references(node: Any, *, in_scope: bool) -> Iterator[Reference]:
    kind = node["type"]
    children = [child for child in node["children"] if isinstance(child, dict)]
    if kind == "function_expression":
        _check_call(node["value"], len(children))
    if in_scope and kind == "current":
        raise ValueError("`@` stands for nothing here; name a step or `params`")
    if in_scope and kind == "field":
        yield node["value"], None
    if kind == "subexpression" and [child["type"] for child in children[:2]] == ["field"] * 2:
        if in_scope:
            yield children[0]["value"], children[1]["value"]
    elif kind == "filter_projection" and _reads_params(children[2]):
        raise ValueError(
            "a [?filter] sees only the list's own items; write where(list, &field, params.name)"
        )
    for position, child in enumerate(children):
        sees_scope = in_scope and kind != "expref" and not (kind in _CHAINS and position)
        yield from _references(child, in_scope=sees_scope)


def _reads_params(node: Any) -> bool:
    if node["type"] == "field":
        return bool(node["value"] == "params")
    children = node["children"][:1] if node["type"] in _CHAINS else node["children"]
    return any(_reads_params(child) for child in children if isinstance(child, dict))


def _check_call(name: str, given: int) -> None:
    known = _options().custom_functions.FUNCTION_TABLE
    if name not in known:
        raise ValueError(f"there is no function {name}(); there are {', '.join(sorted(known))}")
    wanted = known[name]["signature"]
    if given < len(wanted) or (given > len(wanted) and not wanted[-1].get("variadic")):
        raise ValueError(f"{name}() takes {len(wanted)} argument(s), not {given}")


@cache
def _options() -> Any:
    from jmespath import Options, functions

    class Functions(functions.Functions):
        """JMESPath has no way to compare a list's items with a value from outside the list."""

        @functions.signature({"types": ["array"]}, {"types": ["expref"]}, {"types": []})
        def _func_where(self, items: list[Any], key: Any, wanted: Any) -> list[Any]:
            return [item for item in items if key.visit(key.expression, item) == wanted]

        @functions.signature(
            {"types": ["array", "null"]}, {"types": ["expref"]}, {"types": ["string"]}
        )
        def _func_named(self, items: list[Any] | None, key: Any, wanted: str) -> list[Any]:
            """Whole words only: `ann@example.com` must not find `joann@example.com`."""
            pairs = [(item, _padded(key.visit(key.expression, item))) for item in items or ()]
            wanted = _padded(wanted)
            exact = [item for item, name in pairs if name == wanted]
            found = exact or [item for item, name in pairs if wanted in name]
            return found if wanted.strip() else []

        @functions.signature({"types": ["array", "null"]})
        def _func_unique(self, items: list[Any] | None) -> list[Any]:
            return list({compact(item): item for item in items or ()}.values())

    return Options(custom_functions=Functions())


def _padded(name: Any) -> str:
    return f" {' '.join(name.casefold().split())} " if isinstance(name, str) else ""


@lru_cache(maxsize=4096)
def _template(text: str) -> tuple[str | Expression, ...]:
    pieces: list[str | Expression] = []
    done = 0
    while (start := text.find("{{", done)) >= 0:
        end = _closing(text, start)
        pieces += [text[done:start], expression(text[start + 2 : end - 2].strip())]
        done = end
    return tuple(piece for piece in (*pieces, text[done:]) if piece != "")


def _closing(text: str, start: int) -> int:
    depth = 0
    for token in _QUOTED_OR_BRACE.finditer(text, start):
        depth += {"{": 1, "}": -1}.get(token[0], 0)
        if depth == 0 and text[token.end() - 2] == "}":
            return token.end()
    raise ValueError(f"`{text}` opens {{{{ and does not close it with }}}}")


def _strings(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for child in value.values() if isinstance(value, dict) else value:
            yield from _strings(child)


def template_references(template: Any) -> set[Reference]:
    pieces = (piece for text in _strings(template) for piece in _template(text))
    return {name for piece in pieces if isinstance(piece, Expression) for name in piece.references}


def shape_references(shape: Any) -> set[Reference]:
    return {name for text in _strings(shape) for name in expression(text).references}


def fill(template: Any, scope: JsonObject) -> Any:
    """The template with each `{{ }}` worked out. A key whose expression gives null is left out."""
    if isinstance(template, dict):
        filled = {key: fill(child, scope) for key, child in template.items()}
        return {k: value for k, value in filled.items() if value is not None or template[k] is None}
    if isinstance(template, list):
        return [fill(child, scope) for child in template]
    if not isinstance(template, str):
        return template
    pieces = _template(template)
    if len(pieces) == 1 and isinstance(pieces[0], Expression):
        return pieces[0].evaluate(scope)
    return "".join(piece if isinstance(piece, str) else _as_text(piece, scope) for piece in pieces)


def _as_text(piece: Expression, scope: JsonObject) -> str:
    value = piece.evaluate(scope)
    if value is None:
        raise ValueError(f"`{piece.text}` has no value, so the text around it cannot be made")
    return value if isinstance(value, str) else compact(value)


def project(shape: Any, scope: JsonObject) -> Any:
    """Work out an expression, or a mapping or list of them."""
    if isinstance(shape, dict):
        return {key: project(child, scope) for key, child in shape.items()}
    if isinstance(shape, list):
        return [project(child, scope) for child in shape]
    return expression(shape).evaluate(scope) if isinstance(shape, str) else shape
