"""The token estimate beside o200k_base, by kind of text.

Usage: python benchmarks/tokens.py [CATALOG]    A catalog adds a row for its tool definitions.
"""

import base64
import inspect
import json
import random
import string
import sys
import time
import uuid
from pathlib import Path

from toolsift.base.jsonvalue import compact
from toolsift.base.tokens import estimate_tokens
from toolsift.catalog import read_catalog

ORDINARY = ("prose", "JSON", "indented JSON")

_PROSE = (
    "The parcel left the warehouse on Monday morning, but the courier could not find the street. "
    "After two attempts it went back to the depot, where it waited until the customer called. "
    "Support apologised, corrected the address and offered to refund the cost of delivery.\n\n"
)
_CHINESE = "包裹在星期一早上离开仓库，但是快递员找不到这条街。客服已经更正地址，并且退还运费。"
_JAPANESE = "荷物は月曜日の朝に倉庫を出ましたが、配達員は住所を見つけられませんでした。"
_KOREAN = "소포는 월요일 아침에 창고를 떠났지만 배달원이 주소를 찾지 못했습니다. "


def samples() -> dict[str, list[str]]:
    chance = random.Random(0)
    words = _PROSE.lower().replace(",", "").replace(".", "").split()

    def drawn(alphabet: object, count: int = 3000) -> str:
        picks = chance.choices(alphabet, k=count)
        return "".join(chr(pick) if isinstance(pick, int) else pick for pick in picks)

    records = [
        {
            "id": f"ord_{chance.randrange(10**5)}",
            "status": chance.choice(["paid", "open"]),
            "amount": round(chance.random() * 900, 2),
            "customer": {"name": chance.choice(words).title(), "active": True},
            "note": " ".join(chance.choices(words, k=8)),
        }
        for _ in range(60)
    ]
    log = "".join(
        f"2026-03-01T09:{n % 60:02}:07Z INFO worker-{n % 7} GET /orders/{n * 37} took {n}ms\n"
        for n in range(100)
    )
    return {
        "prose": [_PROSE * 10],
        "JSON": [compact(records), json.dumps(records)],
        "indented JSON": [json.dumps(records, indent=2)],
        "JSON in a string": [compact(compact(records)), compact(compact(compact(records)))],
        "code": [inspect.getsource(module) for module in (base64, json.decoder)],
        "logs": [log],
        "base64": [base64.b64encode(chance.randbytes(3000)).decode()],
        "hex": [chance.randbytes(2000).hex()],
        "UUIDs": ["\n".join(str(uuid.UUID(int=chance.getrandbits(128))) for _ in range(80))],
        "random lower case": [drawn(string.ascii_lowercase)],
        "random mixed case": [drawn(string.ascii_letters)],
        "random marks": [drawn(string.punctuation)],
        "one letter repeated": ["x" * 4000, "q" * 4000],
        "Chinese, Japanese, Korean": [text * 20 for text in (_CHINESE, _JAPANESE, _KOREAN)],
        "random Han": [drawn(range(0x4E00, 0x9FFF), 1000)],
        "emoji": [drawn(range(0x1F300, 0x1F650), 1000)],
    }


def main() -> None:
    from rs_bpe.bpe import openai

    count = openai.o200k_base().count
    kinds = samples()
    if len(sys.argv) > 1:
        kinds["tool definitions"] = [compact(t.definition) for t in read_catalog(Path(sys.argv[1]))]
    print("| text | estimate ÷ o200k | time ÷ rs_bpe's |\n|---|---|---|")
    for kind, texts in kinds.items():
        totals, seconds = [], []
        for measure in (estimate_tokens, count):
            started = time.process_time()
            totals.append(sum(measure(text) for text in texts * 5))
            seconds.append(time.process_time() - started)
        print(f"| {kind} | {totals[0] / totals[1]:.2f} | {seconds[0] / seconds[1]:.1f} |")


if __name__ == "__main__":
    main()
