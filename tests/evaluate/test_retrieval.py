import json
import math

import pytest
from typer.testing import CliRunner

from tests.toolbox import catalog, definition
from toolsift import InputError
from toolsift.authoring.evaluate.queries import Query, read_queries
from toolsift.authoring.evaluate.retrieval import Ranking
from toolsift.authoring.evaluate.stats import bootstrap_mean, mcnemar, paired_test, wilson
from toolsift.catalog import snapshot_of
from toolsift.cli.main import app

EXPECTED = [
    Query("a", "refund, then mail", (frozenset({"s__x"}), frozenset({"s__y", "s__z"})), "dev"),
    Query("b", "olá", (), "test"),
]


@pytest.mark.parametrize(
    "text",
    [
        '{"id": "a", "query": "refund, then mail", "relevant": ["s__x", ["s__y", "s__z"]], '
        '"split": "dev",}, // first\n\n# note\n'
        '{"ID":"b","Query":"olá","Relevant":[],"Split":"TEST"}',
        json.dumps(
            [
                {
                    "id": q.id,
                    "query": q.query,
                    "relevant": [*map(sorted, q.relevant)],
                    "split": q.split,
                }
                for q in EXPECTED
            ],
            indent=2,
        ),
        'id,query,relevant,split\na,"refund, then mail",s__x; s__y|s__z,dev\n,,,\nb,olá,,test\n',
        'sep=;\nMy queries\nID;Query;Tools;Split\na;refund, then mail;"[""s__x"", [""s__y"", '
        '""s__z""]]";dev\nb;olá;[];test',
        "```tsv\nid\tquery\trelevant\tsplit\na\trefund, then mail\ts__x,s__y|s__z\tdev\n"
        "b\tolá\t\tTest.\n```\n",
    ],
)
def test_queries_read_the_same_however_they_were_saved(tmp_path, text):
    (tmp_path / "q").write_text(text, "utf-8-sig", newline="\r\n")
    assert read_queries(tmp_path / "q") == EXPECTED
    assert read_queries(tmp_path / "q", "Test") == EXPECTED[1:]


@pytest.mark.parametrize(
    ("text", "cure"),
    [
        ("", "no queries"),
        ('{"query": "a", "relevant": []}\n{"query": "b"}', 'line 2: "relevant" is missing'),
        ('{"query": "a", "relevant": []}\n{"query": }', "line 2: this is not valid JSON"),
        ('{"query": "a", "relevant": [1]}', "must list tool names"),
        ("query,relevant\nrefund, then mail,s__x", "line 2 has more cells"),
        ("id,query,relevant\n1,a,\n1,b,", "used twice"),
        ("a,b\n1,2", "header row"),
    ],
)
def test_a_bad_query_file_names_its_cure(tmp_path, text, cure):
    (tmp_path / "q").write_text(text)
    with pytest.raises(InputError, match=cure):
        read_queries(tmp_path / "q")


def test_metrics_count_needs_and_not_alternatives():
    ranking = Ranking(EXPECTED[0], ["other", "s__y", "s__z", "other2", "other3", "s__x"])
    expected = {"hit@1": 0, "hit@3": 1, "recall@5": 0.5, "recall@10": 1, "mrr": 0.5}
    expected |= {"all-needed@5": 0, "all-needed@10": 1}
    expected["ndcg@5"] = (1 / math.log2(3)) / (1 + 1 / math.log2(3))
    assert {metric: ranking.score(metric) for metric in expected} == pytest.approx(expected)


def test_statistics_agree_with_worked_values():
    interval = wilson(8, 10)
    assert (interval.low, interval.high) == pytest.approx((0.4902, 0.9433), abs=1e-4)
    before, after = [False] * 9 + [True] * 6, [True] * 9 + [False] + [True] * 5
    assert mcnemar(before, after).p_value == pytest.approx(22 / 1024)
    assert paired_test([*map(float, before)], [*map(float, after)]).p_value == pytest.approx(
        22 / 1024, abs=0.005
    )
    assert paired_test([1.0], [1.0]).p_value == mcnemar([True], [True]).p_value == 1
    spread = bootstrap_mean([0.0, 1.0] * 200)
    assert (spread.low, spread.high) == pytest.approx((0.451, 0.549), abs=0.006)


@pytest.fixture
def evaluate(tmp_path, monkeypatch):
    monkeypatch.setenv("TOOLSIFT_MODEL", "none")
    monkeypatch.chdir(tmp_path)
    rows = "query,relevant\nrefund an order,refund\ntrack my parcel,shop__misc\nhello there,\n"
    (tmp_path / "q.csv").write_text(rows)

    def run(misc, *arguments):
        tools = [definition(f"parcel{n}", "Weigh a parcel.") for n in range(11)]
        tools += [definition("refund", "Refund an order."), definition("misc", misc)]
        (tmp_path / "c.json").write_text(json.dumps(snapshot_of(catalog(shop=tools))))
        command = ["eval", "retrieval", "--catalog", "c.json", "--queries", "q.csv", *arguments]
        return CliRunner().invoke(app, command)

    return run


def test_a_run_reports_misses_and_compares_with_the_next(evaluate):
    first = json.loads(evaluate("Other things.", "--json", "-o", "run.json").stdout)
    assert first["metrics"]["recall@5"] == 0.5
    assert [len(query["ranked"]) for query in first["queries"]] == [10, 10, 10]
    assert first["queries"][2]["fits"] is False
    assert first["misses"][0]["won"].startswith("shop__parcel")

    text = evaluate("Other things.", "--fail-under", "0.8")
    assert text.exit_code == 1
    assert "needed shop__misc" in text.stdout

    fixed = evaluate("Track a parcel.", "--json", "--compare", "run.json", "--fail-under", "mrr=.9")
    assert fixed.exit_code == 0
    test = json.loads(fixed.stdout)["comparison"]["metrics"]["recall@5"]
    assert (test["difference"]["value"], test["better"], test["worse"]) == (0.5, 1, 0)


def test_what_costs_hit_at_1_is_listed_and_a_worse_query_is_named(evaluate, tmp_path):
    rows = "query,relevant\n" + "refund an order,misc\n" * 2 + "refund an order,refund\n"
    (tmp_path / "q.csv").write_text(rows)
    text = evaluate("Show an order.", "-o", "run.json").stdout
    assert "but not first (2):" in text and "Missed" not in text
    assert text.count("needed shop__misc (rank 2); shop__refund won") == 2
    assert evaluate("Show an order.", "--misses", "1").stdout.count("needed shop__") == 1
    text = evaluate("Other things.", "--compare", "run.json").stdout
    assert "Missed in the top 5 (2):" in text and "not first" not in text
    assert "Worse in recall@5: query " in text


def test_bad_usage_exits_2(evaluate, tmp_path):
    assert evaluate("", "--fail-under", "80").exit_code == 2
    assert evaluate("", "--fail-under", "speed=3").exit_code == 2
    assert "Its splits" in evaluate("", "--split", "test").stderr
    (tmp_path / "q.csv").write_text("query,relevant\nrefund,shop__refnd\n")
    assert "such as shop__refund" in evaluate("").stderr
