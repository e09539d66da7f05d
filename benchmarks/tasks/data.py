"""The tasks' data. Each part has its own seed, so a check can make again what it needs."""

import csv
import json
import sqlite3
import subprocess
import textwrap
from contextlib import closing
from datetime import datetime, timedelta
from functools import cache
from random import Random

NOUNS = [
    "parcel",
    "invoice",
    "pallet",
    "courier",
    "depot",
    "route",
    "ledger",
    "supplier",
    "shipment",
    "label",
    "crate",
    "manifest",
    "receipt",
    "permit",
    "carton",
    "vehicle",
    "schedule",
    "contract",
    "batch",
    "sample",
    "shelf",
    "order",
    "refund",
    "account",
]
FIRST = [
    "Bela",
    "Chidi",
    "Dora",
    "Emil",
    "Farah",
    "Goran",
    "Hana",
    "Ivo",
    "Jun",
    "Kira",
    "Lars",
    "Mina",
    "Noor",
    "Omar",
    "Pia",
    "Quinn",
]
LAST = [
    "Adler",
    "Brandt",
    "Costa",
    "Dube",
    "Engel",
    "Fontaine",
    "Gupta",
    "Holm",
    "Ito",
    "Jansen",
    "Kovac",
    "Lind",
    "Moreau",
]
REGIONS = ["North", "South", "East", "West"]
CITIES = ["Leeds", "Porto", "Graz", "Lyon", "Turku", "Ghent"]
SERVICES = ["auth", "billing", "search", "shipping"]
EPOCH = datetime(2026, 1, 5)


def sentence(chance):
    first, second = chance.sample(NOUNS, 2)
    who = chance.choice(["The clerk", "A supervisor", "Each team", "The carrier", "An auditor"])
    verb = chance.choice(["checks", "records", "returns", "signs for", "files", "weighs", "seals"])
    link = chance.choice(["before the", "after the", "together with the", "apart from the"])
    when = chance.choice(
        [
            f"within {chance.randint(2, 90)} days",
            "unless both sides agree otherwise in writing",
            "at the start of every shift",
            f"as set out on form {chance.randint(100, 999)}",
            "and keeps a copy for the regional office",
        ]
    )
    return f"{who} {verb} the {first} {link} {second} {when}."


def prose(title, sections, planted):
    """Numbered sections of about 125 tokens. `planted` sentences are spread evenly among them."""
    chance = Random(title)
    places = {sections * (2 * n + 1) // (2 * len(planted)): s for n, s in enumerate(planted)}
    parts = [title]
    for number in range(1, sections + 1):
        sentences = [sentence(chance) for _ in range(7)]
        if number in places:
            sentences.insert(3, places[number])
        heading = f"{number}. {chance.choice(NOUNS).title()} and {chance.choice(NOUNS)}"
        parts.append(heading + "\n" + textwrap.fill(" ".join(sentences), 90))
    return "\n\n".join(parts) + "\n"


# File name: the title, the number of sections and the planted sentences.
TEXTS = {
    "licence.txt": (
        "Licence for the depot software",
        60,
        [
            "The licensee sends the licensor a crate of oranges each spring.",
            "The licensee may not run the software aboard a submarine.",
        ],
    ),
    "handbook.txt": (
        "Staff handbook",
        240,
        [
            "Whoever arrives last waters the cactus.",
            "Nobody plays the trombone in the loading bay.",
            "New staff are given a bicycle after their first winter.",
        ],
    ),
    "agreement.txt": (
        "Storage agreement",
        110,
        [
            "The tenant feeds the landlord's parrot on public holidays.",
            "The landlord may hold a wedding in the yard once a year.",
        ],
    ),
    "manual.pdf": (
        "Depot operations manual",
        250,
        ["The cold room is kept at 3.5 degrees, and its alarm is reset with code 80417."],
    ),
}


@cache
def text(name):
    return prose(*TEXTS[name])


def pdf(content):
    lines = content.splitlines()
    pages = [lines[start : start + 56] for start in range(0, len(lines), 56)]
    kids = " ".join(f"{4 + 2 * n} 0 R" for n in range(len(pages)))
    objects = [
        "<< /Type /Catalog /Pages 2 0 R >>",
        f"<< /Type /Pages /Kids [{kids}] /Count {len(pages)} >>",
        "<< /Type /Font /Subtype /Type1 /BaseFont /Helvetica /Encoding /WinAnsiEncoding >>",
    ]
    for page in pages:
        stream = f"BT /F1 10 Tf 13 TL 60 790 Td {' '.join(f'({line}) Tj T*' for line in page)} ET"
        objects.append(
            "<< /Type /Page /Parent 2 0 R /MediaBox [0 0 595 842] "
            f"/Resources << /Font << /F1 3 0 R >> >> /Contents {len(objects) + 2} 0 R >>"
        )
        objects.append(f"<< /Length {len(stream)} >>\nstream\n{stream}\nendstream")
    body, table = "%PDF-1.4\n", "0000000000 65535 f \n"
    for number, item in enumerate(objects, 1):
        table += f"{len(body):010} 00000 n \n"
        body += f"{number} 0 obj\n{item}\nendobj\n"
    size = len(objects) + 1
    trailer = f"trailer\n<< /Size {size} /Root 1 0 R >>\nstartxref\n{len(body)}\n%%EOF\n"
    return f"{body}xref\n0 {size}\n{table}{trailer}".encode("ascii")


@cache
def customers():
    chance = Random("customers")
    names = chance.sample([f"{first} {last}" for first in FIRST for last in LAST], 200)
    return [{"name": name, "city": chance.choice(CITIES)} for name in names]


@cache
def orders():
    chance = Random("orders")
    kinds = [("North", "refunded")] * 93
    while len(kinds) < 5000:
        status = chance.choices(["paid", "unpaid", "refunded"], [75, 17, 8])[0]
        if (kind := (chance.choice(REGIONS), status)) != kinds[0]:
            kinds.append(kind)
    chance.shuffle(kinds)
    return [
        {
            "id": f"ORD-{10001 + n}",
            "customer": chance.choice(customers())["name"],
            "region": region,
            "status": status,
            "amount": chance.randint(500, 90000) / 100,
            "placed": f"{EPOCH + timedelta(hours=n):%Y-%m-%d}",
        }
        for n, (region, status) in enumerate(kinds)
    ]


@cache
def tickets():
    chance = Random("tickets")
    return [
        {
            "id": f"TK-{101 + n}",
            "customer": chance.choice(customers())["name"],
            "priority": chance.choice(["low", "normal", "normal", "high", "urgent"]),
            "body": " ".join(sentence(chance) for _ in range(8)),
        }
        for n in range(40)
    ]


@cache
def deployments():
    chance = Random("deployments")
    return [
        {
            "name": f"svc-{n:03}",
            "zone": chance.choice(["eu", "us", "asia"]),
            "replicas": chance.randint(1, 6),
            "tls": chance.random() > 0.2,
            "log_level": chance.choice(["debug", "info", "warning"]),
            "limits": {"cpu": chance.randint(1, 8), "memory_mb": 256 * chance.randint(1, 16)},
            "notes": " ".join(sentence(chance) for _ in range(5)),
        }
        for n in range(1, 121)
    ]


@cache
def log():
    """(time, level, service, path, milliseconds) for each line."""
    chance = Random("log")
    levels = ["ERROR"] * 124 + ["WARN"] * 900 + ["INFO"] * 28976
    chance.shuffle(levels)
    return [
        (
            (EPOCH + timedelta(seconds=2 * n)).isoformat(),
            level,
            chance.choices(SERVICES, [1, 4, 2, 3])[0],
            f"/{chance.choice(NOUNS)}s/{chance.randint(1000, 9999)}",
            int(chance.lognormvariate(5, 1)),
        )
        for n, level in enumerate(levels)
    ]


@cache
def relations():
    """Ann manages 74 customers, and two colleagues manage the rest."""
    managers = ["Ann"] * 74 + ["Tom"] * 66 + ["Sue"] * 60
    Random("relations").shuffle(managers)
    return [(manager, row["name"]) for manager, row in zip(managers, customers(), strict=True)]


@cache
def prices():
    chance = Random("prices")
    return [
        (f"SKU-{2000 + n}", " ".join(chance.sample(NOUNS, 2)), chance.randint(100, 20000) / 100)
        for n in range(150)
    ]


def page(title, body):
    return f"<!doctype html><meta charset=utf-8><title>{title}</title><h1>{title}</h1>{body}"


def site():
    chance = Random("site")
    news = "".join(f'<li><a href="#{n}">{sentence(chance)}</a>' for n in range(110))
    options = "".join(f"<option>{city}" for city in CITIES)
    form = (
        f"<nav><ul>{news}</ul></nav><form method=post>"
        "<p><label>Full name <input name=name></label>"
        "<p><label>Email <input name=email type=email></label>"
        f"<p><label>Depot <select name=depot>{options}</select></label>"
        "<p><label><input name=terms type=checkbox> I accept the terms</label>"
        "<p><button>Book the visit</button></form>"
    )
    rows = "".join(f"<tr><td>{sku}<td>{name}<td>{price:.2f}" for sku, name, price in prices())
    table = f"<table><tr><th>SKU<th>Product<th>Price{rows}</table>"
    return {"visit.html": page("Book a depot visit", form), "prices.html": page("Prices", table)}


AGGREGATES = {"largest": "max", "smallest": "min", "total": "sum"}
RETRY_DELAY = '''def retry_delay(attempt, base=0.5):
    """Seconds to wait before the next attempt."""
    if attempt < 1:
        return 0
    delay = base * 2**attempt
    return min(delay, {cap})
'''
# Their docstrings name another aggregate than their code takes.
MISLEADING = (57, 203, 341)
LAST_CHANGE = ("Kira Fontaine", "Wait less long between attempts")


def function(chance, name, misleading=False):
    noun, field = chance.choice(NOUNS), chance.choice(["weight", "price", "volume", "age"])
    said, other = chance.sample(sorted(AGGREGATES), 2)
    return f'''def {name}({noun}s, floor={chance.randint(1, 99)}, skip=(), scale=1.0):
    """The {said} {field} of the {noun}s not skipped that reach the floor, scaled."""
    values = []
    for {noun} in {noun}s:
        if {noun}.{field} >= floor and {noun}.id not in skip:
            values.append(scale * {noun}.{field})
    result = {AGGREGATES[other if misleading else said]}(values or [0])
    return round(result, {chance.randint(1, 4)})
'''


def function_name(number):
    return f"measure_{NOUNS[number % len(NOUNS)]}_{number}"


def core(cap=30, revision=9):
    """A module of 3,800 lines. Each revision rewrites one function."""
    functions = [
        function(Random(f"core {n} {n < revision}"), function_name(n), n in MISLEADING)
        for n in range(379)
    ]
    functions.insert(118, RETRY_DELAY.format(cap=cap))
    return '"""Measures of stock."""\n\n\n' + "\n\n".join(functions)


@cache
def history():
    """(author, message, path) of 3,329 commits. The last 364 lie between v1.0 and v2.0."""
    chance = Random("history")
    authors = [LAST_CHANGE[0], *(row["name"] for row in customers()[:24])]
    paths = [f"src/{noun}_{kind}.py" for noun in NOUNS for kind in ("rules", "store", "views")]
    recent = chance.sample(paths, 56)
    touched = paths + chance.choices(paths, k=2893) + recent + chance.choices(recent, k=308)
    commits = [
        (
            chance.choices(authors, range(1, 26))[0],
            f"{chance.choice(['Fix', 'Simplify', 'Rework'])} the {chance.choice(NOUNS)} measure",
            "src/core.py" if n in range(100, 3000, 300) else path,
        )
        for n, path in enumerate(touched)
    ]
    commits[2050] = (*LAST_CHANGE, "src/core.py")
    return commits


def write_repository(folder):
    chance, modules, stream = Random("modules"), {}, []
    for n, (author, message, path) in enumerate(history()):
        if path == "src/core.py":
            content = core(cap=30 if n >= 2050 else 120, revision=(n - 100) // 300)
        else:
            if path not in modules:
                modules[path] = [function(chance, function_name(k)) for k in range(16)]
            changed = chance.randrange(16)
            modules[path][changed] = function(chance, function_name(changed))
            content = "\n\n".join(modules[path])
        who = f"{author} <{author.split()[0].lower()}@example.com> {1500000000 + n * 80000} +0000"
        stream.append(
            f"commit refs/heads/main\nmark :{n + 1}\ncommitter {who}\ndata {len(message)}\n"
            f"{message}\nM 644 inline {path}\ndata {len(content)}\n{content}\n"
        )
    stream.append("reset refs/tags/v1.0\nfrom :2965\nreset refs/tags/v2.0\nfrom :3329\n")
    git = ["git", "-C", folder, "-c", "core.compression=1", "-c", "core.autocrlf=false"]
    folder.mkdir()
    subprocess.run([*git, "init", "--quiet", "--initial-branch=main"], check=True)
    subprocess.run([*git, "fast-import", "--quiet"], input="".join(stream).encode(), check=True)
    subprocess.run([*git, "reset", "--quiet", "--hard"], check=True)


TODO = "# To do\n\n- Renew the parking permit\n- Call the courier\n"


def text_files():
    graph = [
        {"type": "entity", "name": name, "entityType": kind, "observations": [note]}
        for name, kind, note in [
            *((name, "employee", "Account manager") for name in ("Ann", "Tom", "Sue")),
            *((row["name"], "customer", sentence(Random(row["name"]))) for row in customers()),
        ]
    ] + [
        {"type": "relation", "from": a, "to": b, "relationType": "manages"} for a, b in relations()
    ]
    ticket = "Ticket: {id}\nCustomer: {customer}\nPriority: {priority}\n\n{body}\n"
    return {
        "todo.md": TODO,
        "memory.jsonl": "\n".join(map(json.dumps, graph)),
        "app.log": "".join("{}Z {} {} GET {} took {}ms\n".format(*line) for line in log()),
        **{name: text(name) for name in TEXTS if name.endswith(".txt")},
        **{f"tickets/{row['id']}.txt": ticket.format(**row) for row in tickets()},
        **{f"deploy/{row['name']}.json": json.dumps(row, indent=2) for row in deployments()},
    }


def generate(root):
    """Writes the user's files to `root`/work, and the web pages to `root`/site."""
    work = root / "work"
    files = {work / name: content for name, content in text_files().items()}
    files |= {root / "site" / name: content for name, content in site().items()}
    for path, content in files.items():
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(content)
    (work / "manual.pdf").write_bytes(pdf(text("manual.pdf")))
    for name, rows in (("orders.csv", orders()), ("customers.csv", customers())):
        with (work / name).open("w", newline="") as file:
            writer = csv.DictWriter(file, rows[0], lineterminator="\n")
            writer.writeheader()
            writer.writerows(rows)
    with closing(sqlite3.connect(work / "shop.db")) as database, database:
        database.execute(
            "create table orders (id text primary key, customer text, region text, status text,"
            " amount real, placed text)"
        )
        rows = [tuple(row.values()) for row in orders()]
        database.executemany("insert into orders values (?, ?, ?, ?, ?, ?)", rows)
    write_repository(work / "project")
