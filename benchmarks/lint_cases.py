"""Whether default lint passes good descriptions and flags bad ones.

Usage: python benchmarks/lint_cases.py [GOOD BAD] [--words] [--show]

Each file is a catalog. The default pair is model-written: do not tune the rules on it.
"""

import argparse
from contextlib import closing
from functools import partial
from pathlib import Path

from toolsift.authoring.classifier import Classifier
from toolsift.authoring.lint import lint
from toolsift.authoring.lint.selection import selected
from toolsift.catalog import read_catalog
from toolsift.config import Config
from toolsift.search.offline import build_index
from toolsift.store import open_store

CASES = Path(__file__).with_name("cases")


def default_report(catalog, words=False):
    """What `toolsift lint --catalog` reports."""
    config = Config(search={"model": "none"} if words else {})
    with closing(open_store()) as store:
        index = partial(build_index, settings=config.search, store=store)
        report = lint(catalog, index=index, classifier=Classifier(config.search, store))
    return selected(report, catalog, config.lint)


def flagged(report, family=""):
    return {name for each in report.findings if each.code.startswith(family) for name in each.tools}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("good", type=Path, nargs="?", default=CASES / "good.json")
    parser.add_argument("bad", type=Path, nargs="?", default=CASES / "bad.json")
    parser.add_argument("--words", action="store_true", help="as with no model")
    parser.add_argument("--show", action="store_true", help="list the cases that go wrong")
    options = parser.parse_args()
    good, bad = (
        default_report(read_catalog(f), options.words) for f in (options.good, options.bad)
    )
    pairs = [(one.score or 0) > (other.score or 0) for one in good.tools for other in bad.tools]
    print(f"a good one outscores a bad one in {sum(pairs) / len(pairs):.1%} of pairs")
    for label, family in (("any rule", ""), ("the rules on descriptions", "D")):
        clean = len(good.tools) - len(flagged(good, family))
        print(f"by {label}: {clean} of {len(good.tools)} good are clean, ", end="")
        print(f"{len(flagged(bad, family))} of {len(bad.tools)} bad are flagged")
    if options.show:
        for each in good.findings:
            print(f"good, flagged: {each.code} {each.tools} {each.message} {each.evidence}")
        for tool in bad.tools:
            if tool.name not in flagged(bad):
                print(f"bad, clean: {tool.name} {tool.score}")


if __name__ == "__main__":
    main()
