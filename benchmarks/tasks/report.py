"""The counts of a set of plays, by task and in all, as Markdown."""

from statistics import median

from benchmarks.tasks import data
from benchmarks.tasks.play import tokens
from benchmarks.tasks.tasks import TASKS
from benchmarks.tasks.workspace import WAYS

FINDING = ("search_tools", "describe_tools")
MOVES = ("pdf-to-markdown", "export-unpaid", "handbook-to-word")


def _cost(calls):
    return sum(call["sent"] + call["received"] for call in calls)


def _calls(record):
    return [call for turn in record["turns"] for call in turn]


def counts(record):
    calls = _calls(record)
    scripts = [
        call
        for call in calls
        if call["name"] in ("call_read_tool", "call_write_tool") and "script" in call["arguments"]
    ]
    # Each request of the model holds all that came before it. The last one yields the answer.
    context, billed = record["listing"] + record["prompt"], 0
    for turn in record["turns"]:
        billed += context + sum(call["sent"] for call in turn)
        context += _cost(turn)
    return {
        "success": int(record["success"]),
        "calls": len(calls),
        "round trips": len(record["turns"]),
        "tokens once": _cost(calls),
        "tokens billed": billed + context + record["said"],
        "did not fit": sum("unfit" in call for call in calls),
        "scripts": len(scripts),
        "failed scripts": sum("failed" in call for call in scripts),
        "failed first scripts": sum("failed" in call for call in scripts[:1]),
    }


def _row(*cells):
    return "| " + " | ".join(f"{c:,}" if isinstance(c, int) else c for c in cells) + " |"


def _beside_direct(plays, direct):
    pairs = {task: (counts(plays[task]), counts(direct[task])) for task in plays if task in direct}
    if not pairs:
        return
    lost = [task for task, (ours, theirs) in pairs.items() if ours["success"] < theirs["success"]]
    only_direct = ", ".join(lost) or "none"
    yield f"- Of {len(pairs)} tasks played both ways, only direct succeeds in: {only_direct}."
    for measure in ("round trips", "tokens once", "tokens billed"):
        ours, theirs = ([pair[side][measure] for pair in pairs.values()] for side in (0, 1))
        ratios = [a / max(b, 1) for a, b in zip(ours, theirs, strict=True)]
        extra = [a - b for a, b in zip(ours, theirs, strict=True)]
        yield (
            f"- {measure.capitalize()} ÷ direct's: {sum(ours) / max(sum(theirs), 1):.2f} in all, "
            f"{median(ratios):.2f} in the median task. Median difference: {median(extra):+,g}."
        )


def _summary(plays):
    yield f"- The listing, with instructions: {max(p['listing'] for p in plays.values()):,} tokens."
    if scripted := [row for row in map(counts, plays.values()) if row["scripts"]]:
        ran = sum(not row["failed first scripts"] for row in scripted)
        yield f"- First scripts that ran: {ran} of {len(scripted)} ({ran / len(scripted):.0%})."
    for task in (*MOVES, "read-handbook"):
        if task in plays:
            calls = [call for call in _calls(plays[task]) if call["name"] not in FINDING]
            line = f"- {task}, without finding tools: {len(calls)} calls, {_cost(calls):,} tokens"
            if task not in MOVES:
                line += f", {_cost(calls) / tokens(data.text('handbook.txt')):.2f} times the text"
            yield line + "."


def report(records):
    ways = {way: {r["task"]: r for r in records if r["way"] == way} for way in WAYS}
    ways = {way: plays for way, plays in ways.items() if plays}
    columns = list(counts(records[0]))
    yield _row("task", "way", *columns)
    yield "|---|---|" + "--:|" * len(columns)
    for task in TASKS:
        for way, plays in ways.items():
            if task in plays:
                yield _row(task, way, *counts(plays[task]).values())
    for way, plays in ways.items():
        rows = [counts(record) for record in plays.values()]
        yield _row(f"**all {len(rows)}**", way, *(sum(row[c] for row in rows) for c in columns))
    for way, plays in ways.items():
        yield f"\n**{way}**\n"
        yield from _summary(plays)
        if way != "direct":
            yield from _beside_direct(plays, ways.get("direct", {}))
