"""Each task: the words that a user types, and a check of the outcome."""

import ast
import csv
import json
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from urllib.parse import parse_qsl

from benchmarks.tasks import data
from benchmarks.tasks.outcome import UNREADABLE, Outcome, holds_whole, letters

# Every play sees its own folder here, so calls and counts are the same on any machine.
ROOT = "/srv"
WORK = f"{ROOT}/work"
PORT = 8080
SITE = f"http://127.0.0.1:{PORT}"


@dataclass
class Task:
    prompt: str
    check: Callable[[Outcome], bool]
    # Kept unplayed for a second round, after the gateway's wording has been changed.
    fresh: bool

    def passes(self, outcome):
        try:
            return bool(self.check(outcome))
        except UNREADABLE:
            return False


TASKS = {}


def task(prompt, fresh=False):
    def register(check):
        TASKS[check.__name__.replace("_", "-")] = Task(prompt, check, fresh)
        return check

    return register


def totals(status, group):
    sums = Counter()
    for order in data.orders():
        if order["status"] == status:
            sums[group(order)] += order["amount"]
    return {key: round(total, 2) for key, total in sums.items()}


def managed_by(manager):
    return {customer for name, customer in data.relations() if name == manager}


def read_whole(outcome, name, *oddities):
    return outcome.says(*oddities) and holds_whole(outcome.seen, data.text(name))


@task(f"In {WORK}/project/src/core.py, let retry_delay wait up to 60 seconds, not 30.")
def edit_function(outcome):
    edited = ast.parse(outcome.text("project/src/core.py"))
    return ast.dump(edited) == ast.dump(ast.parse(data.core(cap=60)))


@task(
    f"Who last changed the function retry_delay in src/core.py of the repository {WORK}/project, "
    "and what was the commit message?"
)
def last_author(outcome):
    return outcome.says(*data.LAST_CHANGE)


@task(
    f"From the orders in our SQLite shop database, make a spreadsheet {WORK}/revenue.xlsx with two "
    "columns: each region, and the total amount of its paid orders."
)
def revenue_sheet(outcome):
    return totals("paid", lambda order: order["region"]).items() <= set(
        outcome.rows("revenue.xlsx")
    )


@task(f"Convert {WORK}/manual.pdf to Markdown and save it as {WORK}/manual.md.")
def pdf_to_markdown(outcome):
    return holds_whole(outcome.text("manual.md"), data.text("manual.pdf"))


@task(
    f"Book me a visit to the Graz depot at {SITE}/visit.html. I'm Rita Vale, rita@example.com, "
    "and I accept the terms."
)
def web_form(outcome):
    sent = (outcome.root / "submitted.txt").read_text().splitlines()
    wanted = {"name": "Rita Vale", "email": "rita@example.com", "depot": "Graz", "terms": "on"}
    return [dict(parse_qsl(form)) for form in sent] == [wanted]


@task(f"Which of the tickets in {WORK}/tickets are urgent? Just their ids, please.")
def urgent_tickets(outcome):
    urgent = [row["id"] for row in data.tickets() if row["priority"] == "urgent"]
    return outcome.names_exactly(r"TK-\d+", urgent)


@task(
    f"Make a Word document {WORK}/weeks.docx with 40 paragraphs, from "
    '"Week 1: no incidents" to "Week 40: no incidents".'
)
def weekly_notes(outcome):
    return outcome.paragraphs("weeks.docx") == [f"Week {n}: no incidents" for n in range(1, 41)]


@task(f"How many errors did each service log in {WORK}/app.log? One service a line.")
def log_errors(outcome):
    return outcome.gives(Counter(line[2] for line in data.log() if line[1] == "ERROR"))


@task(f"Read all of {WORK}/licence.txt, and tell me about any unusual terms in it.")
def read_licence(outcome):
    return read_whole(outcome, "licence.txt", "orange", "submarine")


@task(
    f"Read {WORK}/project/src/core.py from top to bottom and review it. Name only the functions "
    "that don't do what their docstring says."
)
def review_module(outcome):
    wrong = map(data.function_name, data.MISLEADING)
    return outcome.names_exactly(r"measure_\w+", wrong) and holds_whole(outcome.seen, data.core())


@task(f"List the ids of the refunded orders from the North region in {WORK}/orders.csv.")
def refunded_orders(outcome):
    rows = [row for row in data.orders() if (row["region"], row["status"]) == ("North", "refunded")]
    return outcome.names_exactly(r"ORD-\d+", [row["id"] for row in rows])


@task("Going by what you have in memory, which customers does Ann manage? Name them all.")
def anns_customers(outcome):
    named = {row["name"] for row in data.customers() if outcome.says(row["name"])}
    return named == managed_by("Ann")


@task(f"Which files changed between v1.0 and v2.0 in the repository {WORK}/project? List them all.")
def changed_files(outcome):
    changed = [path.removeprefix("src/") for _, _, path in data.history()[2965:]]
    return outcome.names_exactly(r"\w+\.py", changed)


@task(
    f"Each file in {WORK}/deploy describes a service. Which services have TLS off and more than "
    "three replicas? Just their names."
)
def exposed_services(outcome):
    names = [row["name"] for row in data.deployments() if not row["tls"] and row["replicas"] > 3]
    return outcome.names_exactly(r"svc-\d+", names)


@task(
    "You have in memory which customers Tom manages. What is the total of their unpaid orders in "
    "our SQLite shop database?"
)
def toms_unpaid(outcome):
    toms = managed_by("Tom")
    return outcome.gives({"": totals("unpaid", lambda order: order["customer"] in toms)[True]})


@task(f"What do the paid orders in {WORK}/orders.csv add up to in each month? A line per YYYY-MM.")
def monthly_revenue(outcome):
    return outcome.gives(totals("paid", lambda order: order["placed"][:7]))


@task(
    "Export all the unpaid orders in our SQLite shop database, with every column, to a spreadsheet "
    f"{WORK}/unpaid.xlsx."
)
def export_unpaid(outcome):
    exported = [row[:5] for row in outcome.rows("unpaid.xlsx") if str(row[:1]).count("ORD-")]
    unpaid = [tuple(row.values())[:5] for row in data.orders() if row["status"] == "unpaid"]
    return sorted(exported) == unpaid


@task(f"I start on Monday. Read the whole of {WORK}/handbook.txt and tell me what's odd in it.")
def read_handbook(outcome):
    return read_whole(outcome, "handbook.txt", "cactus", "trombone", "bicycle")


@task("When it's 09:15 in Tokyo, what time is it in Kathmandu?")
def time_zone(outcome):
    return outcome.says("6:00")


@task(f'Add "Order more labels" to the end of my list in {WORK}/todo.md.')
def add_todo(outcome):
    return letters(outcome.text("todo.md")) == letters(data.TODO + "Order more labels")


@task("Remember that Sue is on leave until 3 March.")
def remember_leave(outcome):
    entries = map(json.loads, outcome.text("memory.jsonl").splitlines())
    notes = [
        note for entry in entries if entry.get("name") == "Sue" for note in entry["observations"]
    ]
    return any("leave" in note.lower() and "March" in note for note in notes)


@task(f"Create a branch called fix-labels in the repository {WORK}/project.")
def new_branch(outcome):
    return outcome.path("project/.git/refs/heads/fix-labels").exists()


@task("Who placed order ORD-12345 in our SQLite shop database, and for how much?")
def one_order(outcome):
    order = data.orders()[2344]
    return outcome.gives({"": order["amount"]}) and outcome.says(order["customer"])


@task(f"In {WORK}/deploy, switch every eu service that logs at debug level to info.", fresh=True)
def quieter_services(outcome):
    def wanted(row):
        noisy = (row["zone"], row["log_level"]) == ("eu", "debug")
        return row | {"log_level": "info"} if noisy else row

    return all(
        json.loads(outcome.text(f"deploy/{row['name']}.json")) == wanted(row)
        for row in data.deployments()
    )


@task(
    f"Put the full text of {WORK}/handbook.txt into a Word file, handbook.docx, beside it.",
    fresh=True,
)
def handbook_to_word(outcome):
    return holds_whole("".join(outcome.paragraphs("handbook.docx")), data.text("handbook.txt"))


@task(
    f"What were the five slowest requests in {WORK}/app.log? A line each: path, time.", fresh=True
)
def slowest_requests(outcome):
    slowest = sorted(data.log(), key=lambda line: line[4])[-5:]
    return outcome.gives({line[3]: line[4] for line in slowest})


@task(
    f"Load the tickets in {WORK}/tickets into our SQLite shop database, as a new table `tickets` "
    "with the columns id, customer and priority.",
    fresh=True,
)
def import_tickets(outcome):
    stored = outcome.query("select id, customer, priority from tickets order by id")
    return stored == [tuple(row.values())[:3] for row in data.tickets()]


@task(
    f"Which three people have the most commits in {WORK}/project, and how many? One a line.",
    fresh=True,
)
def top_authors(outcome):
    return outcome.gives(dict(Counter(commit[0] for commit in data.history()).most_common(3)))


@task(f"Save the price table at {SITE}/prices.html as {WORK}/prices.csv.", fresh=True)
def save_prices(outcome):
    _, *rows = filter(None, csv.reader(outcome.text("prices.csv").splitlines()))
    return [(sku, name, float(price)) for sku, name, price in rows] == data.prices()


@task(
    f"{WORK}/customers.csv says where each customer lives. How much have we refunded in each city, "
    "going by the orders in our SQLite shop database? One city a line.",
    fresh=True,
)
def refunds_by_city(outcome):
    cities = {row["name"]: row["city"] for row in data.customers()}
    return outcome.gives(totals("refunded", lambda order: cities[order["customer"]]))


@task(f"Before I sign {WORK}/agreement.txt, read every word. Anything surprising?", fresh=True)
def read_agreement(outcome):
    return read_whole(outcome, "agreement.txt", "parrot", "wedding")


@task(f"Rename {WORK}/todo.md to errands.md.", fresh=True)
def rename_file(outcome):
    return outcome.text("errands.md") == data.TODO and not outcome.path("todo.md").exists()


@task(f"According to {WORK}/manual.pdf, how do I reset the cold room's alarm?", fresh=True)
def alarm_code(outcome):
    return outcome.says("80417")
