"""Files, JSON and masking."""

import json

import pytest
from hypothesis import given

import toolsift
from tests.strategies import json_values
from toolsift import InputError
from toolsift.base.files import parse_yaml, read_text, write_file
from toolsift.base.jsonvalue import decode, encode
from toolsift.base.masking import Masker


def test_every_export_loads():
    assert all(getattr(toolsift, name).__name__ == name for name in toolsift.__all__)


@given(json_values)
def test_json_passes_unchanged(value):
    assert repr(decode(encode(value))) == repr(value)


def test_odd_but_valid_json_passes_too():
    for value in ({"id": 2**80 + 1}, -(2**63) - 1, "\ud83d"):
        assert decode(encode(value)) == value


def test_yaml_scalars_stay_as_they_were_typed():
    parsed = parse_yaml("a: [no, on, 12:30, 007, 2026-01-02, 5, 1.5, True, ~]", "f")
    assert parsed == {"a": ["no", "on", "12:30", "007", "2026-01-02", 5, 1.5, True, None]}


def test_yaml_pasted_with_no_break_spaces_keeps_its_shape_and_its_values():
    pasted = "a:\n  b: 1\n  c:\n  - d: '10 kg'".replace(" ", "\xa0")
    assert parse_yaml(pasted, "f") == {"a": {"b": 1, "c": [{"d": "10\xa0kg"}]}}


def test_yaml_that_would_lose_a_value_or_explode_is_refused():
    with pytest.raises(InputError, match="line 3: the key 'a' is repeated"):
        parse_yaml("a: 1\nb: 2\na: 3", "f")
    with pytest.raises(InputError, match="aliases"):
        parse_yaml("a: &a [*a, *a]", "f")


def test_a_write_keeps_the_mode_and_the_link(tmp_path):
    real, link = tmp_path / "real", tmp_path / "link"
    real.write_text("old")
    real.chmod(0o640)
    link.symlink_to(real)
    write_file(link, "new")
    assert (link.is_symlink(), real.read_text(), real.stat().st_mode & 0o777) == (
        True,
        "new",
        0o640,
    )
    write_file(real, "secret", private=True)
    assert real.stat().st_mode & 0o777 == 0o600
    with pytest.raises(InputError, match="over the limit"):
        read_text(real, max_bytes=3)


@pytest.mark.parametrize(
    "text",
    [
        "Authorization: Bearer abc123def456",
        "postgresql://app:abc123def456@db/x",
        "https://x.test/?api_key=abc123def456&page=2",
        '{"client_secret": "abc123def456"}',
        json.dumps('{"password":"abc123def456"}'),
        "GITHUB_TOKEN=abc123def456",
        "use ghp_abc123def456abc123def456 here",
    ],
)
def test_a_secret_is_known_by_its_label_or_shape(text):
    assert "abc123def456" not in Masker().text(text)


def test_a_configured_secret_is_masked_in_any_spelling_and_other_text_is_kept():
    masker = Masker(['p@ss "word"', "true"])
    assert masker.text('p@ss "word" p%40ss%20%22word%22 true') == "[masked] [masked] true"
    assert masker.known_in({"a": json.dumps('p@ss "word"')}) == {"a": '"[masked]"'}
    plain = {"max_tokens": 5, "note": "The token: use Basic authentication."}
    assert masker.value(plain) == plain
    assert masker.known_in(plain) is plain
