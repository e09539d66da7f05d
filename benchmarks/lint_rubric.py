"""How the rubric's scores agree with a jury, resist padding, and fall on real catalogs.

Usage: python benchmarks/lint_rubric.py DATA [--split test] [--words]

The scores were tuned on the `dev` rows of DATA/smells/labels.jsonl. The `dev` rows of
lint_prose.json are among the classifier's training sentences.
"""

import argparse
import codecs
import contextlib
import io
import json
import sys
from functools import cache
from itertools import cycle
from pathlib import Path

from scipy.stats import spearmanr

from toolsift.authoring import lint
from toolsift.authoring.classifier import Classifier
from toolsift.authoring.lint import COMPONENTS
from toolsift.authoring.lint.rubric import smells
from toolsift.authoring.lint.rule import example
from toolsift.catalog import Tool, read_catalog
from toolsift.config.sections.toolbox import SearchSettings
from toolsift.store import open_store
from toolsift.text.sentences import sentences

PAPER = dict(zip(COMPONENTS, (0.560, 0.893, 0.898, 0.843, 0.791, 0.779), strict=True))
PADDING = Path(__file__).with_name("lint_padding.json")
PROSE = Path(__file__).with_name("lint_prose.json")
PARTS = ("purpose", "guidelines", "parameters", "limitations")


@cache
def classifier():
    return Classifier(None if "--words" in sys.argv else SearchSettings(), open_store())


def score_tool(tool):
    return lint.score_tool(tool, classifier())


def without_schema(definition, description=None):
    """The paper's judges saw a name and a description."""
    text = description or definition.get("description")
    return score_tool(Tool.of("server", {"name": definition["name"], "description": text}))


def row(*cells):
    print("| " + " | ".join(map(str, cells)) + " |")


def agreement(rows):
    judged = [(each, scores) for each in rows if (scores := without_schema(each["tool"]))]
    print(f"\nSpearman with the jury's mean, on {len(judged)} of {len(rows)} rows\n")
    row("", *COMPONENTS)
    measures = {
        "toolsift": lambda each, scores, part: scores[part],
        "length alone": lambda each, scores, part: len(each["tool"].get("description") or ""),
    }
    for name, measure in measures.items():
        correlations = (
            spearmanr(
                [measure(each, scores, part) for each, scores in judged],
                [each["scores"][part] for each, _ in judged],
            ).statistic
            for part in COMPONENTS
        )
        row(name, *(f"{value:.2f}" for value in correlations))


def paddings():
    with contextlib.redirect_stdout(io.StringIO()):
        import this
    licence = Path(__file__).parent.parent / "LICENSE"
    return json.loads(PADDING.read_text("utf-8")) | {
        "unrelated prose": [codecs.decode(this.s, "rot13"), licence.read_text()],
        "the description again": [None],
    }


def padded(description, padding):
    text = description
    for sentence in cycle(sentences(padding or description)):
        if len(text) >= 5 * len(description):
            break
        text += f" {sentence}"
    return text


def padding(rows):
    short = [each["tool"] for each in rows if 15 < len(each["tool"].get("description") or "") < 90]
    poor = [(tool, set(smells(scores))) for tool in short if (scores := without_schema(tool))]
    print(f"\n{len(poor)} real descriptions under 90 characters, padded to five times that\n")
    row("padding", "cases", "lost a smell")
    for kind, texts in paddings().items():
        lost = 0
        for tool, before in poor:
            for text in texts:
                scores = without_schema(tool, padded(tool["description"], text))
                lost += not scores or not before <= set(smells(scores))
        row(kind, len(poor) * len(texts), lost)


def mutations(split):
    def found(good, without=None):
        text = " ".join(good[part] for part in PARTS if part != without)
        definition = example(good["name"], text, **dict.fromkeys(good["arguments"], ""))
        return smells(scores) if (scores := score_tool(Tool.of("server", definition))) else None

    written = json.loads(PROSE.read_text("utf-8"))[split]
    clean = [good for good in written if found(good) == []]
    exact = sum(found(good, part) == [part] for good in clean for part in PARTS)
    print(f"\n{len(clean)} of {len(written)} complete descriptions in free prose have no smell.")
    print(f"Without one component, {exact} of {len(PARTS) * len(clean)} have exactly its smell.")
    for good in written:
        if good not in clean:
            print(f"  {good['name']}: {found(good)}")


def rates(data):
    print("\nShare of judged tools with each smell\n")
    row("", "tools", *COMPONENTS, "any")
    row("the paper", 856, *(f"{share:.1%}" for share in (*PAPER.values(), 0.971)))
    for source in ("real", "livemcpbench"):
        catalog = read_catalog(data / source / "catalog.json")
        for label, score in (
            ("", score_tool),
            (", schema hidden", lambda t: without_schema(t.original)),
        ):
            found = [smells(scores) for tool in catalog if (scores := score(tool))]
            counts = [sum(part in each for each in found) for part in COMPONENTS]
            shares = (f"{n / len(found):.1%}" for n in (*counts, sum(map(bool, found))))
            row(source + label, len(found), *shares)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--split", choices=("dev", "test"), default="test")
    parser.add_argument("--words", action="store_true", help="as with no model")
    options = parser.parse_args()
    lines = (options.data / "smells" / "labels.jsonl").read_text("utf-8").splitlines()
    rows = [each for each in map(json.loads, lines) if each["split"] == options.split]
    agreement(rows)
    padding(rows)
    mutations(options.split)
    rates(options.data)


if __name__ == "__main__":
    main()
