"""Counts the default findings on `real`, and draws some at random, to be judged one by one.

Usage: python benchmarks/lint_sample.py DATA SAMPLE.json [--seed N] [--size N]
"""

import argparse
import json
import random
from collections import Counter
from pathlib import Path

from lint_cases import default_report, flagged

from toolsift.catalog import read_catalog


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("sample", type=Path)
    parser.add_argument("--seed", type=int, default=2026)
    parser.add_argument("--size", type=int, default=60)
    options = parser.parse_args()
    catalog = read_catalog(options.data / "real" / "catalog.json")
    report = default_report(catalog)
    findings, tools = report.findings, len(catalog)
    print(f"{len(findings)} findings on {tools} tools: {len(findings) / tools:.2f} a tool")
    named = sum(len(each.tools) for each in findings)
    print(f"counted once for each tool that they name: {named}, or {named / tools:.2f} a tool")
    print(f"{tools - len(flagged(report))} tools are clean")
    print(dict(Counter(each.code for each in findings)))
    drawn = [
        {key: getattr(each, key) for key in ("code", "rule", "tools", "message", "evidence", "fix")}
        | {"definitions": [catalog.get(name).definition for name in each.tools[:3]]}
        for each in random.Random(options.seed).sample(findings, options.size)
    ]
    options.sample.write_text(json.dumps(drawn, indent=1, ensure_ascii=False), "utf-8")


if __name__ == "__main__":
    main()
