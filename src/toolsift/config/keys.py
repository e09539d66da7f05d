"""Fits what people type to the settings models, and words what still does not fit.

Everything here follows the models' own annotations, so a new section needs no code.
"""

import os
import re
from collections.abc import Collection, Mapping
from functools import cache
from pathlib import Path
from types import UnionType
from typing import Annotated, Any, Literal, TypeVar, Union, get_args, get_origin

from pydantic import BaseModel, ValidationError

from toolsift.base.files import fold_key
from toolsift.config.document import Document, Fault, Keys
from toolsift.config.sections.policy import ArgumentTest
from toolsift.text.typos import suggest_key

Model = TypeVar("Model", bound=BaseModel)

_SEQUENCES = (tuple, list, set, frozenset)
_EXPECTED = {
    "dict_type": "should be a mapping of keys to values",
    "model_type": "should be a mapping of keys to values",
    "tuple_type": "should be a list",
    "list_type": "should be a list",
    "string_type": "should be text",
    "path_type": "should be a path",
    "bool_type": "should be true or false",
    "bool_parsing": "should be true or false",
    "int_parsing": "should be a whole number",
    "float_parsing": "should be a number",
}


@cache
def settable(model: type[BaseModel]) -> dict[str, str]:
    """The fields that a file may set, by their folded names and aliases."""
    return {
        fold_key(spelling): name
        for name, field in model.model_fields.items()
        if not field.exclude
        for spelling in (name, field.alias, *getattr(field.validation_alias, "choices", ()))
        if isinstance(spelling, str)
    }


def spelled(model: type[BaseModel]) -> list[str]:
    """The model's keys as the manual writes them."""
    return [field.alias or name for name, field in model.model_fields.items() if not field.exclude]


def unknown_key(keys: Keys, known: Collection[str]) -> Fault:
    inside = f" in `{dotted(keys[:-1])}`" if keys[:-1] else ""
    return Fault(keys, f"unknown key {keys[-1]!r}{inside}. {suggest_key(keys[-1], known)}")


def emptied(keys: Keys) -> Fault:
    return Fault(
        keys, f"`{dotted(keys)}` is empty, which could allow too much. Fill it in, or remove it."
    )


def dotted(keys: Keys) -> str:
    return "".join(f"[{key}]" if isinstance(key, int) else f".{key}" for key in keys).lstrip(".")


def absolute(path: str, folder: Path) -> Path:
    """Links are not followed: a virtual environment's `python` is one."""
    path = re.sub("[\0\ud800-\udc7f\udd00-\udfff]", "\ufffd", path)  # No file has these.
    return Path(os.path.normpath(folder / os.path.expanduser(path)))  # noqa: PTH111


def validate(model: type[Model], value: Any, document: Document, keys: Keys = ()) -> Model:
    """Raises `Fault`. `keys` is where the value stands in the document."""
    fitter = _Fitter(document)
    fitted = fitter.fit(value, model, keys)
    try:
        return model.model_validate(fitted)
    except ValidationError as error:
        problems = error.errors(include_url=False)
        extra = {problem["loc"][-1] for problem in problems if problem["type"] == "extra_forbidden"}
        for place, owner in fitter.unknown_keys:
            if place[-1] in extra:
                raise unknown_key(place, spelled(owner)) from None
        raise _fault(max(problems, key=lambda found: len(found["loc"])), fitted, keys) from None


def _fault(problem: Mapping[str, Any], value: Any, keys: Keys) -> Fault:
    for step in problem["loc"]:  # It also holds the names of a union's branches.
        if (isinstance(value, dict) and step in value) or (
            isinstance(value, list) and isinstance(step, int) and step < len(value)
        ):
            keys, value = (*keys, step), value[step]
    subject = f"`{dotted(keys)}`" if keys else "the config"
    if problem["type"] == "missing":
        return Fault(keys, f"{subject} has no `{problem['loc'][-1]}`. Add it.")
    message = _EXPECTED.get(problem["type"]) or problem["msg"].removeprefix("Input ")
    joint = " " if message.startswith("should") else ": "
    return Fault(keys, f"{subject}{joint}{message.removeprefix('Value error, ').rstrip('.')}.")


def _branches(annotation: Any) -> list[Any]:
    """The plain types that an annotation allows."""
    origin = get_origin(annotation)
    if origin is Annotated:
        return _branches(get_args(annotation)[0])
    if origin in (Union, UnionType):
        return [branch for option in get_args(annotation) for branch in _branches(option)]
    return [annotation]


def _is_model(kind: Any) -> bool:
    return get_origin(kind) is None and isinstance(kind, type) and issubclass(kind, BaseModel)


def _inner(kinds: list[Any], origins: tuple[Any, ...], position: int) -> Any:
    return next((get_args(kind)[position] for kind in kinds if get_origin(kind) in origins), None)


class _Fitter:
    def __init__(self, document: Document) -> None:
        self._document = document
        self.unknown_keys: list[tuple[Keys, type[BaseModel]]] = []
        """Keys that no field has. They stay in, since a model may have a shorthand of its own."""

    def fit(self, value: Any, annotation: Any, keys: Keys) -> Any:
        kinds = _branches(annotation)
        models = [kind for kind in kinds if _is_model(kind)]
        item = _inner(kinds, _SEQUENCES, 0)
        is_test = kinds == [ArgumentTest]
        if is_test and (value == [] or (value is None and self._document.is_blank(keys))):
            raise emptied(keys)
        if Any in kinds or value is None:
            return value
        if isinstance(value, list):
            return [self.fit(one, item or Any, (*keys, at)) for at, one in enumerate(value)]
        if isinstance(value, dict) and models:
            best = max(models, key=lambda model: sum(fold_key(k) in settable(model) for k in value))
            return self._fit_model(value, best, keys)
        if isinstance(value, dict) and (inner := _inner(kinds, (dict, Mapping), 1)):
            return {str(k): self.fit(one, inner, (*keys, str(k))) for k, one in value.items()}
        if item and all(get_origin(kind) in _SEQUENCES or kind is type(None) for kind in kinds):
            return [self.fit(value, item, keys)]
        return self._fit_scalar(value, kinds, keys)

    def _fit_model(self, value: dict[Any, Any], model: type[BaseModel], keys: Keys) -> Any:
        fitted: dict[str, Any] = {}
        for key, given in value.items():
            place = (*keys, str(key))
            name = settable(model).get(fold_key(key))
            if name is None and key in model.model_fields:
                raise unknown_key(place, spelled(model))
            if name is None:
                self.unknown_keys.append((place, model))
                fitted[str(key)] = given
            elif name in fitted:
                raise Fault(place, f"`{dotted(place)}` is given in two spellings. Keep one.")
            elif name in getattr(model, "guards", ()) and _is_emptied(name, given):
                raise emptied(place)
            elif given is not None or _takes_null(model.model_fields[name].annotation):
                fitted[name] = self.fit(given, model.model_fields[name].annotation, place)
        return fitted

    def _fit_scalar(self, value: Any, kinds: list[Any], keys: Keys) -> Any:
        if not isinstance(value, str):
            is_text = isinstance(value, int | float) and set(kinds) <= {str, type(None)}
            return self._document.text_of(value, keys) if is_text else value
        for kind in kinds:
            for choice in get_args(kind) if get_origin(kind) is Literal else ():
                if fold_key(choice) == fold_key(value):
                    return choice
        is_path = Path in kinds and str not in kinds
        return absolute(value, self._document.path.absolute().parent) if is_path else value


def _is_emptied(name: str, given: Any) -> bool:
    """`glob: ""` tests for empty text, and `scopes: []` asks for none."""
    return given in (None, [], {}, "") and (name, given) not in (("glob", ""), ("scopes", []))


def _takes_null(annotation: Any) -> bool:
    """Elsewhere a key with no value is an empty section, and gets its default."""
    return any(kind in (Any, type(None)) for kind in _branches(annotation))
