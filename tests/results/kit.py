"""Results to shape, and a service that checks every reply against the real tokenizer."""

import base64
import json
import random

from rs_bpe.bpe import openai

from toolsift.catalog import Tool
from toolsift.config.sections.toolbox import ResultSettings
from toolsift.results.service import ResultService
from toolsift.store import open_store

TOOL = Tool.of("shop", {"name": "list_orders"})
count_tokens = openai.o200k_base().count


def text_result(*texts, **rest):
    return {"content": [{"type": "text", "text": text} for text in texts], **rest}


def json_result(value, **rest):
    return text_result(json.dumps(value, indent=2), **rest)


def orders(count):
    chance = random.Random(count)
    return [
        {
            "etag": f"{chance.getrandbits(64):x}",
            "id": f"ord_{n}",
            "url": f"https://shop.example/orders/{n}",
            "status": ("paid", "open", "refunded")[n % 3],
            "amount": n * 7 % 1000 + 0.5,
            "currency": "EUR",
            "created_at": f"2026-03-{n % 28 + 1:02}T09:30:00Z",
            "customer": {"id": f"cus_{n % 40}", "name": f"Customer {n % 40}"},
            "lines": [{"sku": f"SKU-{n}-{k}", "quantity": k + 1} for k in range(2)],
            "note": None,
        }
        for n in range(count)
    ]


def log(count):
    return "".join(f"2026-03-01 09:30:00,{n % 1000:03} INFO job {n} done\n" for n in range(count))


def image(size):
    data = base64.b64encode(random.Random(size).randbytes(size)).decode()
    return {"type": "image", "data": data, "mimeType": "image/png"}


def check_budget(result, max_tokens=4000, max_bytes=None):
    """As the strictest host would see it: the whole reply as JSON, media aside."""
    blocks = [block for block in result.content if block["type"] not in ("image", "audio")]
    whole = {**result.raw, "content": blocks}
    wire = json.dumps(whole, ensure_ascii=False, separators=(",", ":")).encode(errors="replace")
    assert count_tokens(wire.decode()) <= max_tokens
    assert len(wire.decode()) <= 40_000
    assert len(wire) <= (max_bytes or len(wire))


class Desk:
    def __init__(self, store=None, **settings):
        self.settings = ResultSettings(**{"max_tokens": 4000, **settings})
        self.store = store or open_store()
        self.service = ResultService(self.settings, self.store)

    def checked(self, result):
        check_budget(result, self.settings.max_tokens, self.settings.max_bytes)
        return result

    async def bound(self, raw, user=""):
        return await self.service.bound(raw, tool=TOOL, user=user)

    async def shape(self, raw):
        result = self.checked(await self.bound(raw))
        envelope = json.loads(result.content[0]["text"])
        self.handle = envelope["result"]
        assert result.handle == self.handle
        return envelope

    async def ask(self, user="", **query):
        return self.checked(await self.service.read({"result": self.handle, **query}, user=user))

    async def read(self, **query):
        result = await self.ask(**query)
        assert not result.is_error, result.text
        return json.loads(result.text)

    async def refusal(self, **query):
        result = await self.ask(**query)
        assert result.is_error, result.text
        return result.text

    async def pages(self, page):
        pages = [page]
        while cursor := pages[-1]["cursor"]:
            pages.append(await self.read(cursor=cursor))
            assert pages[-1]["showing"] > 0
        return pages

    async def all_text(self, page):
        return "".join(one.get("text", "") for one in await self.pages(page))

    async def all_items(self, page):
        return [item for one in await self.pages(page) for item in one["items"]]
