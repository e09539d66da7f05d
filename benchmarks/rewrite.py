"""Search before and after a rewrite, on queries that neither the rewrite nor --verify saw.

    python benchmarks/rewrite.py DATA [--only metatool:model] [--keep FOLDER]

DATA holds the sets `real`, `livemcpbench-steps` and `metatool`. `--verify` gets each set's dev
queries, and every figure is from its test queries. `real` has no test split, so every second
query is held out. The model's drafts for MetaTool are replayed from rewrite_drafts.jsonl.
"""

import asyncio
import json
import tempfile
import time
from collections import Counter
from pathlib import Path

from retrieval_sets import arguments

from toolsift.agent.chat import Message, Reply
from toolsift.authoring.evaluate.queries import read_queries
from toolsift.authoring.rewrite.ablation import ablate
from toolsift.authoring.rewrite.draft import gather_facts
from toolsift.authoring.rewrite.entries import statuses
from toolsift.authoring.rewrite.evaluator import Evaluator
from toolsift.authoring.rewrite.file import OverlayFile
from toolsift.authoring.rewrite.run import draft_into
from toolsift.authoring.rewrite.verify import verify, with_verdict
from toolsift.catalog import read_catalog
from toolsift.config import Config
from toolsift.store.sql import SqlStore
from toolsift.store.sqlite import Sqlite

CASES = ("metatool:model", "metatool:rules", "real:rules", "livemcpbench-steps:rules")
MAX_TOKENS = 200
REGRESSIONS_SHOWN = 8


class ReplayedDrafts:
    """A model that gives the kept reply for each tool, which is then traced like any other."""

    name = "replayed"

    def __init__(self):
        lines = Path(__file__).with_name("rewrite_drafts.jsonl").read_text().splitlines()
        self._drafts = {draft.pop("tool"): draft for draft in map(json.loads, lines)}

    async def complete(self, prompt, on_text=None):
        tool = json.loads(prompt.messages[0].text.partition("\n")[0].removeprefix("Tool: "))
        draft = {"purpose": "", "limitations": "", "parameters": [], **self._drafts[tool["name"]]}
        return Reply(Message("assistant", json.dumps(draft)))


def halves(queries):
    dev, test = ([q for q in queries if q.split == split] for split in ("dev", "test"))
    return (dev, test) if test else (dev[::2], dev[1::2])


def print_row(name, variant):
    retrieval = variant["retrieval"]
    cells = [name, *(f"{retrieval['metrics'][m]:.3f}" for m in ("hit@1", "hit@5", "mrr"))]
    cells += [f"{variant['tokens']:,}", f"{retrieval['reply_tokens']:.0f}"]
    if test := retrieval["comparison"]:
        cells += [len(test["fixed"]), len(test["regressions"]), f"{test['p_value']:.2g}"]
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def print_regressions(run):
    worse = [c for c in run["changes"] if (c["after"] or 99) > (c["before"] or 99)]
    print(f"{len(run['changes']) - len(worse)} rank higher, {len(worse)} lower. The worst:")
    for c in worse[:REGRESSIONS_SHOWN]:
        print(
            f"- {c['query'][:150]!r}: {c['needed']} {c['before']} to {c['after']}; {c['won']} won"
        )


async def measure(case, data, store, folder):
    name, _, author = case.partition(":")
    catalog, config = read_catalog(data / name / "catalog.json"), Config()
    path = folder / f"{name}-{author}.yaml"
    path.unlink(missing_ok=True)
    file, facts = OverlayFile(path), list(gather_facts(catalog, config, store).values())
    await draft_into(file, facts, MAX_TOKENS, ReplayedDrafts() if author == "model" else None)
    found = statuses(file.entries, catalog)

    dev, test = halves(read_queries(data / name / "queries.jsonl"))
    evaluator = await Evaluator.open(catalog, config, store)
    run = await ablate(evaluator, file.entries, test, mixes=None if author == "model" else ())
    print(
        f"\n## {case}\n{len(catalog)} tools, {sum(s.gaps for s in found)} gaps, "
        f"{sum(s.unverified for s in found)} unverified, {sum(s.shortened for s in found)} cut. "
        f"{run['variants'][-1]['retrieval']['comparison']['cases']} labelled test queries; "
        f"{len(run['seen'])} left out as seen.\n"
        "| variant | hit@1 | hit@5 | mrr | listing tokens | reply tokens | fixed | broken | p |"
    )
    for variant in run["variants"]:
        print_row(variant["name"], variant)
    print_regressions(run)

    started = time.process_time()
    verdicts = (await verify(evaluator, file.entries, file.entries.keys(), dev)).verdicts
    reasons = Counter(" ".join(v.rejected.split()[:3]) or "kept" for v in verdicts.values())
    harms = sum(count for reason, count in reasons.items() if reason.startswith("It harms"))
    others = {r: count for r, count in reasons.items() if not r.startswith("It harms")}
    print(f"--verify on {len(dev)} queries, {time.process_time() - started:.0f} CPU seconds:")
    print({**others, "It harms": harms})
    if reasons["kept"]:
        kept = {name: with_verdict(file.entries[name], each) for name, each in verdicts.items()}
        verified = await ablate(evaluator, kept, test, mixes=())
        print_row("full, verified", verified["variants"][-1])
        print_regressions(verified)
    (folder / f"{name}-{author}.json").write_text(json.dumps(run, indent=2))


def main():
    parser = arguments(__doc__)
    parser.add_argument("--only", action="append", choices=CASES)
    parser.add_argument("--keep", type=Path, help="a folder for each overlay and its ablation")
    options = parser.parse_args()
    store = SqlStore(Sqlite(options.cache, 30))
    with tempfile.TemporaryDirectory() as scratch:
        for case in options.only or CASES:
            asyncio.run(measure(case, options.data, store, options.keep or Path(scratch)))
    store.close()


if __name__ == "__main__":
    main()
