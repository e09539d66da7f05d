"""One play of a task: its turns, what they cost, and the record that is kept of it."""

import ast
import json
import re
from functools import cache
from pathlib import Path

from benchmarks.tasks import host, workspace
from benchmarks.tasks.outcome import Outcome
from benchmarks.tasks.tasks import TASKS

PLAYS = Path(__file__).parent / "plays"
CONTEXT = 200_000

# @@3@@ is the text of result 3, @@3.text@@ a field of its JSON, and @@3[10:90]@@ some characters.
PLACEHOLDER = re.compile(r"@@(\d+)((?:\.\w+)*)(?:\[(-?\d*):(-?\d*)\])?@@")
# What differs from run to run and is sent back: handles, cursors, processes, searches, snapshots.
ISSUED = re.compile(
    r"""(?:"(?:result|cursor)": ?"|result\(\\?["']|://result/)([\w.~=-]{8,})"""
    r"|PID:? (\d+)|\b(search_\d+_\d+)|\b(page-[\dTZ-]+)"
)


def compact(value):
    return json.dumps(value, separators=(",", ":"), ensure_ascii=False)


@cache
def _encoding():
    from rs_bpe.bpe import openai

    return openai.o200k_base()


def tokens(text):
    return _encoding().count(text)


def shown(result):
    """What a host gives the model: the content, or else the structured content."""
    blocks = [
        block.get("resource", block).get("text", f"[{block['type']} {block.get('uri', '')}]")
        for block in result.get("content", [])
    ]
    return "\n".join(blocks) if blocks else compact(result.get("structuredContent", ""))


def issued(text):
    return [match[match.lastindex] for match in ISSUED.finditer(text)]


def _rows(text):
    """A list in JSON or as Python prints it, with each record as an array of its values."""
    items = ast.literal_eval(text) if text.startswith(("[{'", "[(")) else json.loads(text)
    return [list(item.values() if isinstance(item, dict) else item) for item in items]


def expand(value, results):
    def retyped(match):
        part = results[int(match[1]) - 1]
        if match[2]:
            part = json.JSONDecoder().raw_decode(part)[0]
            for key in match[2].split(".")[1:]:
                part = part[int(key) if isinstance(part, list) else key]
        text = part if isinstance(part, str) else compact(part)
        return text[slice(*(int(end) if end else None for end in match.group(3, 4)))]

    if isinstance(value, dict) and "@rows" in value:
        return [row for text in expand(value["@rows"], results) for row in _rows(text)]
    if isinstance(value, dict):
        return {key: expand(item, results) for key, item in value.items()}
    if isinstance(value, list):
        return [expand(item, results) for item in value]
    return PLACEHOLDER.sub(retyped, value) if isinstance(value, str) else value


class Play:
    """A play under way. Its state is in its folder, since each turn is a new process.

    `record` is what is kept. `tools` has each listed name's server and definition, and `results`
    the text of each result so far.
    """

    def __init__(self, name):
        self.folder = workspace.CACHE / "live" / name
        state = json.loads((self.folder / "play.json").read_text())
        self.record, self.tools, self.results = state["record"], state["tools"], state["results"]

    @classmethod
    def start(cls, name, task, way, released):
        """The play, and the servers' instructions."""
        folder = workspace.CACHE / "live" / name
        listings = workspace.start(folder, way, released)
        tools = {
            f"{server}__{tool['name']}" if way == "direct" else tool["name"]: (server, tool)
            for server, listing in listings.items()
            for tool in listing["tools"]
        }
        instructions = "\n\n".join(
            f"## {server}\n{listing['instructions']}"
            for server, listing in listings.items()
            if listing["instructions"]
        )
        record = {"task": task, "way": way, "turns": [], "issued": {}}
        state = {"record": record, "tools": tools, "results": []}
        (folder / "play.json").write_text(json.dumps(state))
        play = cls(name)
        play.record["listing"] = tokens(instructions + "".join(map(play.definition, tools)))
        play.record["prompt"] = tokens(TASKS[task].prompt)
        play._save()
        return play, instructions

    def _save(self):
        state = {"record": self.record, "tools": self.tools, "results": self.results}
        (self.folder / "play.json").write_text(json.dumps(state))

    def definition(self, name):
        tool = self.tools[name][1]
        described = {
            "description": tool.get("description", ""),
            "input_schema": tool["inputSchema"],
        }
        return compact({"name": name, **described})

    def turn(self, calls):
        """One round trip. Returns the record of each call, with the text of its result."""
        typed = [expand(call.get("arguments", {}), self.results) for call in calls]
        self._note_issued(compact(calls))
        earlier = [call for turn in self.record["turns"] for call in turn]
        used = self.record["listing"] + self.record["prompt"]
        used += sum(call["sent"] + call["received"] for call in earlier)
        records = []
        for call, arguments in zip(calls, typed, strict=True):
            text, failed = self._send(call["name"], arguments)
            record = {"name": call["name"], "arguments": call.get("arguments", {})}
            record |= {"sent": tokens(call["name"] + compact(arguments)), "received": tokens(text)}
            if used + record["sent"] + record["received"] > CONTEXT:
                text = (
                    f"The result has {record['received']:,} tokens and does not fit in the context."
                )
                record |= {"unfit": record["received"], "received": tokens(text)}
            if failed:
                record["failed"] = True
            used += record["sent"] + record["received"]
            records.append(record)
            self.results.append(text)
        self.record["turns"].append(records)
        self._save()
        return list(zip(records, self.results[-len(records) :], strict=True))

    def _send(self, name, arguments):
        if name not in self.tools:
            return f"There is no tool {name}.", True
        server, tool = self.tools[name]
        request = (server, {"name": tool["name"], "arguments": arguments})
        [result] = host.ask(self.folder, "call", [request])
        return shown(result), bool(result.get("isError"))

    def _note_issued(self, sent):
        for number, text in enumerate(self.results):
            for place, value in enumerate(issued(text)):
                if value in sent:
                    self.record["issued"].setdefault(value, [number, place])

    def finish(self, answer):
        outcome = Outcome(self.folder, expand(answer, self.results), "\n".join(self.results))
        success = TASKS[self.record["task"]].passes(outcome)
        workspace.close(self.folder)
        return self.record | {"answer": answer, "said": tokens(outcome.answer), "success": success}


def replay(record, released):
    """Sends a saved play's calls again, and returns the new record."""
    task, way = record["task"], record["way"]
    play, _ = Play.start(f"replay.{task}.{way}", task, way, released)
    try:
        for turn in record["turns"]:
            play.turn(json.loads(_reissue(compact(turn), record["issued"], play.results)))
        return play.finish(record["answer"])
    except (LookupError, ValueError):
        # A placeholder names a part that this run's result does not have.
        return play.finish("") | {"success": False}
    finally:
        workspace.close(play.folder)


def _reissue(calls, places, results):
    """Puts this run's handles and cursors in place of the saved ones."""
    new = {
        old: values[place]
        for old, (number, place) in places.items()
        if number < len(results) and place < len(values := issued(results[number]))
    }
    if not new:
        return calls
    saved = "|".join(map(re.escape, sorted(new, key=len, reverse=True)))
    return re.sub(rf"(?<!\w)(?:{saved})(?!\w)", lambda match: new[match[0]], calls)
