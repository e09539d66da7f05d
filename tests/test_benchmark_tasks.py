import pytest

from benchmarks.tasks import data
from benchmarks.tasks.outcome import Outcome
from benchmarks.tasks.play import expand
from benchmarks.tasks.report import counts
from benchmarks.tasks.tasks import TASKS


@pytest.fixture(scope="module")
def untouched(tmp_path_factory):
    root = tmp_path_factory.mktemp("play")
    data.generate(root)
    return root


@pytest.mark.parametrize("name", TASKS)
def test_a_check_fails_when_nothing_was_done(untouched, name):
    assert not TASKS[name].passes(Outcome(untouched, "", ""))
    assert not TASKS[name].passes(Outcome(untouched, TASKS[name].prompt, ""))


def test_reading_whole_needs_the_text_as_well_as_the_answer(untouched):
    text, answer = data.text("licence.txt"), "Oranges, and no submarines."
    assert TASKS["read-licence"].passes(Outcome(untouched, answer, text))
    assert not TASKS["read-licence"].passes(Outcome(untouched, answer, text[:-3000]))


def test_a_placeholder_stands_for_part_of_an_earlier_result():
    results = ["abcdef", '{"text": "x\\ny"}\nA note']
    assert expand({"a": ["@@1[1:-1]@@ @@2.text@@", 3]}, results) == {"a": ["bcde x\ny", 3]}
    tables = ["[{'id': 1, 'note': None}]", '{"rows": [[2, null]]}']
    assert expand({"@rows": ["@@1@@", "@@2.rows@@"]}, tables) == [[1, None], [2, None]]


def test_each_request_is_billed_for_all_that_came_before():
    call = {"name": "call_read_tool", "arguments": {"script": "1"}, "sent": 10, "received": 100}
    turns = [[call | {"failed": True}, call], [call]]
    row = counts({"listing": 1000, "prompt": 5, "said": 7, "success": True, "turns": turns})
    assert row["tokens once"] == 330
    assert row["tokens billed"] == (1005 + 20) + (1225 + 10) + (1335 + 7)
    assert (row["round trips"], row["scripts"], row["failed first scripts"]) == (2, 3, 1)
