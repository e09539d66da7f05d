"""Draws findings at random from real catalogs, each with its definition, to be judged one by one.

Usage: python benchmarks/lint_sample.py DATA [--seed N] [--size N] [--ignore RULES]
"""

import argparse
import random
from contextlib import closing
from pathlib import Path

from toolsift.catalog import read_catalog
from toolsift.jsonvalue import compact
from toolsift.lint import choose_rules, lint
from toolsift.retrieval.offline import build_index
from toolsift.store import open_store


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--seed", type=int, default=2026)
    parser.add_argument("--size", type=int, default=100)
    parser.add_argument("--ignore", default="")
    options = parser.parse_args()
    catalog = read_catalog(options.data / "real" / "catalog.json")
    with closing(open_store()) as store:
        index = build_index(catalog, None, store)
        findings = lint(catalog, rules=choose_rules((), [options.ignore]), index=index).findings
    print(f"{options.size} of {len(findings)} findings")
    for number, finding in enumerate(random.Random(options.seed).sample(findings, options.size), 1):
        tool = catalog.get(finding.tools[0])
        print(f"\n{number}. {finding.code} {' '.join(finding.tools)}: {finding.message}")
        print(f"evidence: {finding.evidence}")
        print(f"description: {' '.join(tool.description.split())}")
        print(f"parameters: {compact(tool.parameters)}")


if __name__ == "__main__":
    main()
