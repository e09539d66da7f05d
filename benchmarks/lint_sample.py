"""Draws findings at random from real catalogs, each with its definition, to be judged one by one.

Usage: python benchmarks/lint_sample.py DATA [--seed N] [--size N] [--ignore RULES]
"""

import argparse
import random
from contextlib import closing
from pathlib import Path

from toolsift.authoring.lint import choose_rules, lint
from toolsift.base.jsonvalue import compact
from toolsift.catalog import read_catalog
from toolsift.search.offline import build_index
from toolsift.store import open_store


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--seed", type=int, default=2026)
    parser.add_argument("--size", type=int, default=100)
    parser.add_argument("--ignore", default="D109", help="D109 only says that it cannot judge")
    options = parser.parse_args()
    rules, findings = choose_rules((), [options.ignore]), []
    with closing(open_store()) as store:
        for source in ("real", "livemcpbench"):
            catalog = read_catalog(options.data / source / "catalog.json")
            report = lint(catalog, rules=rules, index=build_index(catalog, None, store))
            findings += [(each, catalog.get(each.tools[0])) for each in report.findings]
    print(f"{options.size} of {len(findings)} findings")
    drawn = random.Random(options.seed).sample(findings, options.size)
    for number, (finding, tool) in enumerate(drawn, 1):
        print(f"\n{number}. {finding.code} {' '.join(finding.tools)}: {finding.message}")
        print(f"evidence: {finding.evidence}")
        print(f"description: {' '.join(tool.description.split())}")
        if not finding.code.startswith("D") or "parameters" in finding.message:
            print(f"parameters: {compact(tool.parameters)}")


if __name__ == "__main__":
    main()
