"""The same calls to real servers, directly and through `toolsift serve`, give the same content.

Each server plays its calls twice, from the same files. A read is also sent as models get it wrong:
with every value as text, and with a null for each optional parameter.
"""

import ast
import json
import os
import re
import shutil
import subprocess
from contextlib import contextmanager

import pytest

from tests import peers, third_party
from tests.server.harness import LEGACY, SERVE, text_of, write_config

pytestmark = pytest.mark.differential

LOG = "".join(f"{number} «request» served in {number % 97} ms\n" for number in range(3000))
PAGE = "<title>Shop</title><h1>Orders</h1><button>Pay</button><script>console.log('up')</script>"
ROWS = "select i, 'order ' || i as name from range(900) t(i)"
COUNTING = "with recursive n(i) as (select 1 union all select i + 1 from n where i < 900)"
PEOPLE = [
    {"name": f"p{n}", "entityType": "person", "observations": [f"is {n}"]} for n in range(400)
]
THOUGHT = {"thought": "a", "thoughtNumber": "1", "totalThoughts": 2, "nextThoughtNeeded": "true"}


def read(tool, /, **arguments):
    return tool, arguments, True


def once(tool, /, **arguments):
    """A call that changes something, or whose result differs when it is repeated."""
    return tool, arguments, False


def calls_in(folder):
    log, page, book, letter = (
        str(folder / n) for n in ("log.txt", "page.html", "a.xlsx", "a.docx")
    )
    repo, edits = str(folder), [{"oldText": "Orders", "newText": "Sales"}]
    return {
        "fs": [
            read("read_text_file", path=log),
            read("read_text_file", path=log, head=3),
            read("read_multiple_files", paths=[page, str(folder / "absent")]),
            read("edit_file", path=page, edits=edits, dryRun=True),
            once("write_file", path=str(folder / "list.json"), content='["1", null]'),
            read("read_text_file", path=str(folder / "list.json")),
            once("write_file", path=str(folder / "empty"), content=""),
            read("read_text_file", path=str(folder / "empty")),
            read("search_files", path=repo, pattern="*.html", excludePatterns=[".git"]),
        ],
        "memory": [
            once("create_entities", entities=PEOPLE),
            read("open_nodes", names=["p1", "p2"]),
            read("search_nodes", query="399"),
            read("read_graph"),
        ],
        "everything": [
            read("echo", message="5"),
            read("get-sum", a=1.5, b=2),
            read("get-tiny-image"),
            read("get-annotated-message", messageType="error", includeImage=True),
            read("get-resource-links", count=2),
            read("get-structured-content", location="Chicago"),
        ],
        "git": [
            read("git_status", repo_path=repo),
            read("git_log", repo_path=repo, max_count=1),
            read("git_show", repo_path=repo, revision="HEAD"),
            once("git_create_branch", repo_path=repo, branch_name="1", base_branch=None),
            read("git_branch", repo_path=repo, branch_type="local"),
        ],
        "time": [
            read("convert_time", source_timezone="UTC", time="12:00", target_timezone="Asia/Tokyo")
        ],
        "playwright": [
            once("browser_navigate", url=f"data:text/html,{PAGE}"),
            once("browser_resize", width=320, height=200),
            read("browser_snapshot", depth=3),
            read("browser_console_messages"),
            read("browser_network_requests"),
            read("browser_take_screenshot", fullPage=True),
            read("browser_evaluate", function="() => document.title"),
        ],
        "desktop": [
            read("read_file", path=log, offset=10, length=5),
            read("read_file", path=log),
            once("write_file", path=str(folder / "note.txt"), content="true"),
            read("read_multiple_files", paths=[str(folder / "note.txt")]),
        ],
        "thinking": [once("sequentialthinking", **THOUGHT)],
        "excel": [
            once("create_workbook", path=book, sheets='["Orders"]', overwrite="true"),
            once("create_sheet", path=book, new_name="2026", position="1"),
            once(
                "write_range", path=book, sheet="Orders", at="A1", rows='[["id", 1], ["7", null]]'
            ),
            read("read_range", path=book, sheet="Orders"),
            read("describe_sheet", path=book, sheet="Orders"),
        ],
        "markitdown": [
            read("convert_to_markdown", uri=(folder / name).as_uri())
            for name in ("page.html", "log.txt")
        ],
        "duckdb": [
            once("execute_query", sql=f"create table orders as {ROWS}"),
            read("execute_query", sql="select * from orders order by i"),
            read("list_tables"),
            read("list_columns", table="orders"),
        ],
        "sqlite": [
            once(
                "create_table",
                query=f"create table t as {COUNTING} select i, 'a' || i as name from n",
            ),
            read("read_query", query="select * from t"),
            read("describe_table", table_name="t"),
            read("list_tables"),
        ],
        "word": [
            once("create_document", filename=letter),
            once("add_heading", filename=letter, text="1", level="2", bold="yes"),
            read("get_document_text", filename=letter),
            read("find_text_in_document", filename=letter, text_to_find="1", match_case=False),
        ],
    }


def spellings(arguments, schema):
    as_text = {k: v if isinstance(v, str) else json.dumps(v) for k, v in arguments.items()}
    optional = schema.get("properties", {}).keys() - schema.get("required", [])
    nulls = dict.fromkeys(sorted(optional)) | arguments
    return [arguments, *(other for other in (as_text, nulls) if other != arguments)]


def lay_out(folder, home):
    for place in (folder, home):
        shutil.rmtree(place, ignore_errors=True)
        place.mkdir()
    (folder / "log.txt").write_text(LOG, encoding="utf-8")
    (folder / "page.html").write_text(PAGE)
    dates = dict.fromkeys(("GIT_AUTHOR_DATE", "GIT_COMMITTER_DATE"), "2026-01-01T00:00:00Z")
    git = ["git", "-c", "user.name=a", "-c", "user.email=a@example.com"]
    for command in ("init -q", "add .", "commit -qm first"):
        subprocess.run([*git, *command.split()], cwd=folder, env=os.environ | dates, check=True)


@contextmanager
def connected(command, env, cwd):
    """A client that shares no code with the gateway, and reshapes nothing."""
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "encoding": "utf-8"}
    with subprocess.Popen(command, env=os.environ | env, cwd=cwd, **pipes) as process:

        def send(**message):
            print(json.dumps({"jsonrpc": "2.0", **message}), file=process.stdin, flush=True)

        def request(method, **params):
            send(id=(number := os.urandom(4).hex()), method=method, params=params)
            messages = (json.loads(line) for line in process.stdout if line.startswith("{"))
            reply = next(message for message in messages if message.get("id") == number)
            return reply.get("result") or {"isError": True, **reply}

        client = {"name": "test", "version": "1"}
        request("initialize", protocolVersion=LEGACY, capabilities={}, clientInfo=client)
        send(method="notifications/initialized")
        try:
            yield request
        finally:
            process.terminate()


def envelope_of(result):
    text = text_of(result)
    return json.loads(text) if text.startswith('{"result":"') and '"collected":' in text else None


def is_stored_whole(request, envelope, expected):
    """Text is read page by page. Records are shortened on a page, so a script compares them."""

    def tool(name, **arguments):
        return text_of(request("tools/call", name=name, arguments=arguments))

    if "items" in envelope:
        try:
            sent = json.loads(text_of(expected))
        except ValueError:
            sent = ast.literal_eval(text_of(expected))  # SQLite's rows are a Python repr.
        forms = [text_of(expected), sent, expected.get("structuredContent", sent)]
        script = f"await result({envelope['result']!r}) in {forms!r}"
        return tool("call_read_tool", script=script).lower() == "true"
    pages = [envelope]
    while cursor := pages[-1]["cursor"]:
        pages.append(json.loads(tool("read_result", result=envelope["result"], cursor=cursor)))
    return "".join(page["text"] for page in pages) == text_of(expected)


def timeless(result):
    """Playwright names each file after the moment."""
    kept = json.dumps({key: result.get(key) for key in ("content", "structuredContent")})
    return json.loads(re.sub(r"\d{4}-\d\d-\d\dT[\d-]+Z", "NOW", kept))


@pytest.mark.parametrize("server", calls_in(peers.BIN))
def test_what_succeeds_directly_succeeds_through_the_gateway_alike(server, tmp_path):
    folder, home = tmp_path.resolve() / "work", tmp_path.resolve() / "home"
    entries = third_party.servers(folder, home) | {"everything": peers.server("everything")}
    entry = entries[server] | {"startup_timeout": 300}
    lay_out(folder, home)
    played = []
    with connected([entry["command"], *entry["args"]], entry.get("env", {}), folder) as request:
        schemas = {tool["name"]: tool["inputSchema"] for tool in request("tools/list")["tools"]}
        for tool, arguments, repeatable in calls_in(folder)[server]:
            forms = spellings(arguments, schemas[tool]) if repeatable else [arguments]
            results = [request("tools/call", name=tool, arguments=form) for form in forms]
            assert not results[0].get("isError"), results[0]
            # What the server itself would not take must give what the clean call gave.
            for form, result in zip(forms, results, strict=True):
                played.append((tool, form, results[0] if result.get("isError") else result))

    lay_out(folder, home)
    config = write_config(tmp_path, {server: entry})
    with connected([*SERVE, "--config", config], {"TOOLSIFT_MODEL": "none"}, folder) as request:
        for tool, arguments, expected in played:
            target = {"name": f"{server}__{tool}", "arguments": arguments}
            result = request("tools/call", name="call_write_tool", arguments=target)
            assert not result.get("isError"), (target, result)
            if envelope := envelope_of(result):
                assert is_stored_whole(request, envelope, expected), target
            else:
                assert timeless(result) == timeless(expected), target
    print(f"{server}: {len(played)} calls")
