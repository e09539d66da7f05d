"""Counts the default findings on `real`, and draws some at random, to be judged one by one.

Usage: python benchmarks/lint_sample.py DATA SAMPLE.json [--seed N] [--size N] [--set NAME]
       python benchmarks/lint_sample.py DATA SAMPLE.json --judged JUDGED.json

JUDGED.json is a list with {"index": N, "worth_acting_on": true} for each finding of the sample.
"""

import argparse
import json
import random
from collections import Counter
from pathlib import Path

from lint_cases import default_report, flagged

from toolsift.catalog import read_catalog


def draw(catalog, size, seed):
    report = default_report(catalog)
    findings, tools = report.findings, len(catalog)
    print(f"{len(findings)} findings on {tools} tools: {len(findings) / tools:.2f} a tool")
    named = sum(len(each.tools) for each in findings)
    print(f"counted once for each tool that they name: {named}, or {named / tools:.2f} a tool")
    print(f"{tools - len(flagged(report))} tools are clean")
    print(dict(Counter(each.code for each in findings)))
    drawn = random.Random(seed).sample(findings, min(size, len(findings)))
    print(f"{len(drawn)} drawn")
    return [
        {"index": index}
        | {
            key: getattr(each, key)
            for key in ("code", "rule", "tools", "message", "evidence", "fix")
        }
        | {"definitions": [catalog.get(name).definition for name in each.tools[:3]]}
        for index, each in enumerate(drawn)
    ]


def tally(sample, judged):
    worth = {each["index"]: each["worth_acting_on"] for each in judged}
    codes = Counter(each["code"] for each in sample)
    good = Counter(each["code"] for index, each in enumerate(sample) if worth[index])
    print(f"{good.total()} of {len(sample)} ({good.total() / len(sample):.0%}) are worth acting on")
    print(", ".join(f"{code} {good[code]} of {count}" for code, count in codes.most_common()))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("sample", type=Path)
    parser.add_argument("--seed", type=int, default=2026)
    parser.add_argument("--size", type=int, default=60)
    parser.add_argument("--set", default="real", help="the folder of DATA that holds the catalog")
    parser.add_argument("--judged", type=Path, help="tally these verdicts, and draw nothing")
    options = parser.parse_args()
    if options.judged:
        tally(*(json.loads(path.read_text("utf-8")) for path in (options.sample, options.judged)))
        return
    drawn = draw(
        read_catalog(options.data / options.set / "catalog.json"), options.size, options.seed
    )
    options.sample.write_text(json.dumps(drawn, indent=1, ensure_ascii=False), "utf-8")


if __name__ == "__main__":
    main()
