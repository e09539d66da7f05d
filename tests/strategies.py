"""Hypothesis strategies for JSON and for JSON Schemas."""

from hypothesis import strategies as st

_KEYWORDS = ["type", "properties", "required", "items", "anyOf", "enum", "$ref", "$defs", "pattern"]
_NAMES = st.sampled_from(["a", "b", "c"])
_scalars = st.none() | st.booleans() | st.integers() | st.text(max_size=8)
_words = st.sampled_from(["object", "array", "string", "#", "#/$defs/a", "#/properties/a", "("])
_keys = _NAMES | st.sampled_from(_KEYWORDS)

json_values = st.recursive(
    _scalars | _words,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(_keys, inner, max_size=4),
    max_leaves=12,
)
json_objects = st.dictionaries(_keys, json_values, max_size=4)
"""Objects that often look like broken schemas."""


def _objects_of(inner):
    fields = {
        "properties": st.dictionaries(_NAMES, inner, max_size=3),
        "required": st.lists(_NAMES, unique=True, max_size=1),
    }
    return st.fixed_dictionaries({"type": st.just("object"), **fields})


_plain = st.fixed_dictionaries({"type": st.sampled_from(["string", "integer", "boolean", "null"])})
schemas = _objects_of(
    st.recursive(
        _plain,
        lambda inner: (
            _objects_of(inner)
            | st.fixed_dictionaries({"type": st.just("array"), "items": inner})
            | st.fixed_dictionaries({"anyOf": st.lists(inner, min_size=1, max_size=2)})
        ),
        max_leaves=6,
    )
)
