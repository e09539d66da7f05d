"""How well gate 5 spots prerequisites in wordings that it was not fitted on.

Usage: python benchmarks/prerequisites.py [--stated F] [--ordinary F] [--words] [FOLDER...]

Each file is a JSON list of payloads, and each payload is given as a tool's whole reply. The default
pair is model-written: keep it out of the tests and of the training sentences. Each document under
a FOLDER is given in the same way, and should raise nothing.
"""

import argparse
import json
from pathlib import Path

from toolsift.authoring.check.extraction import Context, in_result
from toolsift.authoring.classifier import Classifier
from toolsift.config.sections.toolbox import SearchSettings
from toolsift.protocol.result import Result

CASES = Path(__file__).with_name("cases")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folders", type=Path, nargs="*")
    parser.add_argument("--stated", type=Path, default=CASES / "prerequisites.json")
    parser.add_argument("--ordinary", type=Path, default=CASES / "payloads.json")
    parser.add_argument("--words", action="store_true", help="as with no model")
    parser.add_argument("--show", action="store_true", help="list the cases that go wrong")
    options = parser.parse_args()
    context = Context(classifier=Classifier(None if options.words else SearchSettings()))

    def raises(payload):
        text = payload if isinstance(payload, str) else json.dumps(payload)
        return bool(in_result(Result.of_text(text), "inspect_item", {}, context))

    for label, path in (("found", options.stated), ("false alarms", options.ordinary)):
        payloads = json.loads(path.read_text("utf-8"))
        raised = list(map(raises, payloads))
        print(f"{label}: {sum(raised)} of {len(payloads)} in {path.name}")
        for payload, found in zip(payloads, raised, strict=True):
            if options.show and found != (label == "found"):
                print(f"  {payload!r}")
    files = [
        path
        for folder in options.folders
        for path in folder.rglob("*")
        if path.suffix in (".md", ".json", ".txt", ".yml") and path.is_file()
        if path.stat().st_size < 100_000
    ]
    if files:
        alarms = sum(raises(path.read_text(errors="replace")) for path in files)
        print(f"false alarms: {alarms} of {len(files)} documents")


if __name__ == "__main__":
    main()
