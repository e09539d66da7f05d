"""Runs the commands on catalog.json and overlay.yaml in the working folder."""

import json
from pathlib import Path

from typer.testing import CliRunner

from tests.agent.endpoint import say
from toolsift.authoring.lint.rule import example
from toolsift.base.masking import Masker
from toolsift.catalog import read_catalog
from toolsift.catalog.overlay import read_overlay
from toolsift.cli.main import app
from toolsift.config import Config
from toolsift.toolbox.arrange import Arranger

OVERLAY = Path("overlay.yaml")
FIND = example(
    "find_orders",
    "Find a customer's orders by status. Use this when the order id is not known. "
    "Only orders of the last 24 months are covered.",
    status={"type": "string", "enum": ["open", "paid"]},
    limit={"type": "integer", "maximum": 50, "default": 5},
)
GET = example("get_order", "Get one order by its id.", order_id="")


def save_catalog(*tools):
    snapshot = {"version": 1, "servers": [{"name": "shop", "tools": tools}]}
    Path("catalog.json").write_text(json.dumps(snapshot))


def save_queries(**by_tool):
    rows = [
        {"id": f"{tool}-{n}", "query": text, "relevant": [tool] * (tool != "none")}
        for tool, texts in by_tool.items()
        for n, text in enumerate(texts, 1)
    ]
    Path("queries.jsonl").write_text("\n".join(map(json.dumps, rows)))


def save_overlay(**by_tool):
    tools = {tool.local_name: tool for tool in read_catalog("catalog.json")}
    lines = [
        f"  {tools[name].name}: {json.dumps({'fingerprint': tools[name].fingerprint, **entry})}"
        for name, entry in by_tool.items()
    ]
    OVERLAY.write_text("\n".join(["version: 1", "tools:", *lines]))


def run(*words, code=0):
    result = CliRunner().invoke(app, list(map(str, words)), catch_exceptions=False)
    assert result.exit_code == code, result.output
    return result


def rewrite(*options, code=0):
    return run("rewrite", "--catalog", "catalog.json", *options, code=code)


def by_model(endpoint, flag="--model"):
    return flag, "scripted", "--base-url", endpoint.base_url()


def draft(**fields):
    empty = dict.fromkeys(("purpose", "use_when", "do_not_use_when", "limitations"), "")
    return say({**empty, "parameters": [], "requests": [], **fields})


def entry(name):
    return read_overlay(OVERLAY)[f"shop__{name}"]


def served(name):
    arranger = Arranger(Config(overlays=(OVERLAY,)), Masker())
    return arranger.arrange(read_catalog("catalog.json").servers.values()).get(f"shop__{name}")


def edit(old, new):
    text = OVERLAY.read_text()
    assert old in text
    OVERLAY.write_text(text.replace(old, new, 1))
