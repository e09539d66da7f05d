"""Python as models write it runs, and what cannot run is told the form that does."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.scripts.kit import opened
from toolsift.sources.script.rewrite import prepare

ORDERS = 'o = (await call("s__orders"))["orders"]\n'
RUNS = {
    'print("a", 1)\n{"b": [None]}': 'a 1\n{"b":[null]}',
    "x = 1": "The script ran, and printed nothing. Calls done: none.",
    "1, 2": "[1,2]",
    '```python\n  x = "é"\n  x + "ü"\n```': "éü",
    "\ufeffx = 2\r\nx\r\n": "2",
    "if True:\n    return {1}\n5": "[1]",
    'd = call("s__orders", {"limit": 2})\nlen(d["orders"])': "2",
    'call("s__orders", limit=1)["orders"][0]["id"]': "ord_0",
    'await call(name="s__read", arguments={"path": "a.json"})': '{"a":1}',
    'await call_read_tool({"name": "s__read", "arguments": {"path": "a.json"}})': '{"a":1}',
    'await s__read(path="a.json")': '{"a":1}',
    'def get(p):\n    return call("s__read", {"path": p})\nget("a.json")["a"]': "1",
    'def get(p):\n    return call("s__read", {"path": p})\nawait get("a.json")': '{"a":1}',
    '[call("s__read", path=p)["a"] for p in ["a.json"]]': "[1]",
    'c = [call("s__read", path="a.json") for _ in "ab"]\nasyncio.gather(*c)': '[{"a":1},{"a":1}]',
    'a = call("s__orders")\nb = call("s__read", path="a.json")\n(await gather(a, b))[1]': '{"a":1}',
    'async def main():\n    print(await call("s__read", path="a.json"))\nmain()': "{'a': 1}",
    "import asyncio\nasync def main():\n    return 4\nasyncio.run(main())": "4",
    'r = await asyncio.gather(call("s__read", path="x"), call("s__orders"),\n'
    "    return_exceptions=True)\n[isinstance(x, Exception) for x in r]": "[true,false]",
    'try:\n    await call("s__read", path="x")\nexcept Exception as e:\n'
    '    print("no file x" in str(e))': "True",
    'result = await call("s__orders")\nrows = rows(result)\nlen(rows)': "3",
    'import json\njson.loads(await call("s__read", path="a.json"))["a"]': "1",
    'as_text(await call("s__read", path="a.json"))': '{\n  "a": 1\n}\n',
    'await rows(await call("s__read", path="t.csv"))': '[{"region":"North","count(*)":"3"}]',
    'rows({"columns": ["n"], "rows": [[1]], "types": ["INTEGER"]})': '[{"n":1}]',
    'rows([["name", "n"], ["a", 1]])': '[{"name":"a","n":1}]',
    ORDERS + 'next(x["id"] for x in o if x["status"] == "late")': "ord_1",
    ORDERS + 'f"{o[0]["id"]}: {o[0]["amount"]:.2f}" + next(c for c in "!")': "ord_0: 0.50!",
    ORDERS + "f\"{next(x['id'] for x in o)} {len(rows(o))}\"": "ord_0 3",
    ORDERS + 'c = Counter(x["status"] for x in o)\nmax(c, key=c.get), c': (
        '["paid",{"paid":2,"late":1}]'
    ),
    "d = defaultdict(int)\nd[1, 2] += 1\ndict(d)": "{(1, 2): 1}",
    'd = {"a": 1, "b": true}\ndel d["a"]\nd': '{"b":true}',
    "import csv, io\nout = io.StringIO()\nw = csv.writer(out)\nw.writerow([1, 'a,b'])\n"
    "list(csv.reader(io.StringIO(out.getvalue())))": '[["1","a,b"]]',
    "from io import StringIO as S\nlist(csv.DictReader(S('a\\n1')))": '[{"a":"1"}]',
    "from operator import itemgetter\nimport heapq\n"
    "heapq.nlargest(1, [[1], [2]], key=itemgetter(0))": "[[2]]",
    "from collections import (\n    OrderedDict,\n    deque,\n)\nOrderedDict(a=1)": '{"a":1}',
    "import ast\nast.literal_eval(\"[('a', None)]\")": '[["a",null]]',
    "re.sub('a+', lambda m: str(len(m.group())), 'baab')": "b2b",
    "re.sub('A', '-', 'aba', 1, re.I), re.split(',', 'a,b,c', maxsplit=1)": '["-ba",["a","b,c"]]',
    "re.findall(re.compile('a'), 'aa'), re.match('b', 'ab'), re.search('B', 'ab', re.I).start()": (
        '[["a","a"],null,1]'
    ),
    "[m[0] for m in re.finditer('a', 'aba')], re.match('a|ab', 'ab')[0]": '[["a","a"],"a"]',
    # Compiled each time, this would pass the limit on computing.
    "sum([len(re.fullmatch(r'(\\w+) (\\w+) (\\w+)', 'a b c')[3]) for _ in range(5000)])": "5000",
    "time.sleep(0.01)\nasyncio.sleep(0.01)\ntime.time() > random.random()": "true",
    "datetime.datetime.now().year > 2000": "true",
    'f"{next(x["a"] for x in [{"a": 1}])}"': "1",
    "import numpy, html\nimport urllib.parse\nhtml.unescape('&lt;') + urllib.parse.quote(' ')": (
        "<%20"
    ),
    "d = {'B': 1}\nsorted(['B', 'a'], key=str.lower), list(map(d.get, 'B'))": '[["a","B"],[1]]',
    "x = [1, 2, 3]\ndel x[:2]\nprint(x)\nif x: sys.exit()\n1 / 0": "[3]",
    "one, seen = asyncio.Semaphore(1), []\nasync def f(n):\n    async with one:\n"
    "        seen.append(n)\n        await call('s__orders')\n        seen.append(n)\n"
    "await asyncio.gather(f(1), f(2))\nseen": "[1,1,2,2]",
    "from datetime import date\n[date(2026, 1, 2)]": '["2026-01-02"]',
    'c = [call("s__write", path="p", content="")]\nawait asyncio.gather(*c[1:])': (
        "[]\n1 call(s) were never awaited, so they were not made."
    ),
}
FAILS = {
    ORDERS + 'x = 1\no[0]["total"]': ['line 3: o[0]["total"]', "KeyError", 'o is list: [{"id"'],
    'd = await call("s__orders")\n[x["id"] for x in d]': ["rows(value)", '{"orders":[{"id"'],
    'def f(d):\n    return d["x"]\nf(await call("s__orders"))': ["line 2", '"s__orders") gave'],
    '(await call("s__read", path="a.json")).split()': ["as_text(value)"],
    "import pandas\npandas.DataFrame()": ["line 1", "The modules here are"],
    "x = (\n": ["SyntaxError"],
    "def f():\n    yield 1": ["line 2", "Build a list"],
    "asyncio.TaskGroup()": ["asyncio.gather"],
    'await call("s__nothing")': ["Unknown tool"],
    'await call("s__read", ["a"])': ["a tool's name and a dict"],
    'await call("s__read", {})': ["path", "Signature"],
    "await result('r' + 'a' * 16)": ["There is no result"],
    "print('so far')\n1 / 0": ["line 2", "No write was done.", "so far"],
    "from collections import (\n    OrderedDict,\n)\n1 / 0": ["line 4"],
}


@pytest.fixture(scope="module")
async def toolbox():
    async with opened() as (made, _):
        yield made


@pytest.mark.parametrize("script", RUNS)
async def test_it_runs(toolbox, script):
    result = await toolbox.run(script)
    assert (result.text, result.is_error) == (RUNS[script], False)


@pytest.mark.parametrize("script", FAILS)
async def test_a_failure_says_what_the_next_try_needs(toolbox, script):
    result = await toolbox.run(script)
    assert result.is_error
    assert [words for words in FAILS[script] if words not in result.text] == [], result.text


PIECES = ["call(", "'é'", ")", "\n", "x", " = ", "next(", "del ", "[0]", "f'{", "}'", "import io"]


@given(st.lists(st.sampled_from(PIECES), max_size=12).map("".join))
def test_rewriting_keeps_every_line_in_its_place(script):
    program = prepare(script)
    assert program.code.count("\n") == program.written.count("\n")
