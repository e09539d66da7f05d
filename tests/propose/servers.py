"""Three servers that mirror REST, each in its own style. Their data is made up.

Run one as `python servers.py NAME`. With CALLS set, each call's tool is added to that file.
"""

import functools
import os
import sys
from typing import Annotated, Literal

from fastmcp import FastMCP
from fastmcp.exceptions import ToolError
from pydantic import Field
from typing_extensions import TypedDict


def tool(server, *, reads=None, name=None):
    def register(function):
        @functools.wraps(function)
        def logged(*args, **kwargs):
            if path := os.environ.get("CALLS"):
                with open(path, "a") as file:  # noqa: PTH123
                    print(name or function.__name__, file=file)
            return function(*args, **kwargs)

        hints = None if reads is None else {"readOnlyHint": reads}
        server.tool(logged, name=name, annotations=hints)

    return register


def where(rows, **wanted):
    return [row for row in rows if all(v in (None, row[k]) for k, v in wanted.items())]


def one(rows, **wanted):
    if not (found := where(rows, **wanted)):
        raise ToolError(f"404: nothing has {wanted}")
    return found[0]


def helpdesk():  # noqa: C901
    """Whole numbers as ids, pages under `data`, no annotations and no output schemas."""
    server = FastMCP("helpdesk")
    add = tool(server)
    organizations = [
        {"id": n, "name": name, "plan": plan}
        for n, (name, plan) in enumerate([("Acme Corp", "pro"), ("Globex", "free")], 1)
    ]
    people = ["Joann Lee", "Ann Lee", "Bo Chen", "Cy Diaz", "Di Evans"]
    users = [
        {
            "id": n,
            "name": name,
            "email": f"{name.split()[0].lower()}@example.com",
            "organization_id": n % 2 + 1 if n < 5 else None,
        }
        for n, name in enumerate(people, 1)
    ]
    tickets = [
        {
            "id": n,
            "subject": f"Problem {n}",
            "status": ("open", "solved")[n % 3 == 0],
            "requester_id": n % 4 + 1,
            "assignee_id": 5 if n % 2 == 0 else None,
        }
        for n in range(1, 41)
    ]
    comments = [
        {"id": n, "ticket_id": n // 2 + 1, "author_id": n % 5 + 1, "body": f"Note {n}"}
        for n in range(1, 30)
    ]
    articles = [
        {"id": n, "title": title, "body": f"All about it, part {n}."}
        for n, title in enumerate(["Reset a password", "Export your data", "Change a plan"], 1)
    ]

    def paged(rows, page=1):
        more = len(rows) > page * 25
        return {"data": rows[page * 25 - 25 : page * 25], "next_page": page + 1 if more else None}

    @add
    def list_tickets(
        status: Literal["open", "solved"] | None = None,
        requester_id: int | None = None,
        assignee_id: int | None = None,
        page: int = 1,
    ) -> dict:
        """List tickets."""
        wanted = {"status": status, "requester_id": requester_id, "assignee_id": assignee_id}
        return paged(where(tickets, **wanted), page)

    @add
    def get_ticket(ticket_id: int) -> dict:
        """Get a ticket."""
        return one(tickets, id=ticket_id)

    @add
    def create_ticket(subject: str, requester_id: int, status: str = "open") -> dict:
        """Create a ticket."""
        tickets.append({"id": len(tickets) + 1, "subject": subject, "requester_id": requester_id})
        return tickets[-1] | {"status": status}

    @add
    def list_comments(ticket_id: int) -> dict:
        """List comments."""
        return paged(where(comments, ticket_id=ticket_id))

    @add
    def list_users(organization_id: int | None = None, page: int = 1) -> dict:
        """List users."""
        return paged(where(users, organization_id=organization_id), page)

    @add
    def search_users(query: str) -> dict:
        """Search users."""
        return paged([u for u in users if query.lower() in f"{u['name']} {u['email']}".lower()])

    @add
    def get_user(user_id: int) -> dict:
        """Get a user."""
        return one(users, id=user_id)

    @add
    def list_organizations(page: int = 1) -> dict:
        """List organizations."""
        return paged(organizations, page)

    @add
    def get_organization(organization_id: int) -> dict:
        """Get an organization."""
        return one(organizations, id=organization_id)

    @add
    def search_articles(query: str) -> dict:
        """Search articles."""
        found = [a for a in articles if query.lower() in a["title"].lower()]
        return paged([{"id": a["id"], "title": a["title"]} for a in found])

    @add
    def get_article(article_id: int) -> dict:
        """Get an article."""
        return one(articles, id=article_id)

    def update_ticket(
        ticket_id: int, status: str | None = None, assignee_id: int | None = None
    ): ...
    def delete_ticket(ticket_id: int): ...
    def add_comment(ticket_id: int, body: str): ...
    def create_user(name: str, email: str): ...
    def update_user(user_id: int, name: str | None = None): ...
    def delete_user(user_id: int): ...
    def create_organization(name: str): ...
    def create_article(title: str, body: str): ...
    def get_and_delete_drafts(): ...

    for write in (update_ticket, delete_ticket, add_comment, create_user, update_user):
        add(write)
    for write in (delete_user, create_organization, create_article, get_and_delete_drafts):
        add(write)
    return server


class Book(TypedDict):
    isbn: str
    title: str
    writtenBy: str


class Writer(TypedDict):
    id: str
    fullName: str


class Member(TypedDict):
    id: str
    emailAddress: str


class Loan(TypedDict):
    id: str
    isbn: str
    holder: str
    due: str


def library():
    """Camel case, bare lists, typed results, and ids whose names do not say what they refer to."""
    server = FastMCP("library")
    read, write = tool(server, reads=True), tool(server, reads=False)
    writers = [{"id": f"wr_{n}", "fullName": f"Writer {name}"} for n, name in enumerate("ABC")]
    books = [
        {"isbn": f"978-{n}", "title": f"Volume {n}", "writtenBy": f"wr_{n % 3}"} for n in range(6)
    ]
    members = [{"id": f"mem_{n}", "emailAddress": f"m{n}@example.org"} for n in range(3)]
    loans = [
        {"id": f"ln_{n}", "isbn": f"978-{n}", "holder": f"mem_{n % 2}", "due": "2026-05-01"}
        for n in range(4)
    ]

    @read
    def findBooks(q: str = "", writerId: str | None = None) -> list[Book]:
        return [b for b in where(books, writtenBy=writerId) if q.lower() in b["title"].lower()]

    @read
    def getBookByIsbn(isbn: str) -> Book:
        return one(books, isbn=isbn)

    @read
    def listWriters() -> list[Writer]:
        return writers

    @read
    def getWriter(id: str) -> Writer:
        return one(writers, id=id)

    @read
    def getMemberByEmail(email: str) -> Member:
        return one(members, emailAddress=email)

    @read
    def getMember(memberId: str) -> Member:
        return one(members, id=memberId)

    @read
    def listLoans(memberId: str | None = None, isbn: str | None = None) -> list[Loan]:
        return where(loans, holder=memberId, isbn=isbn)

    @write
    def createLoan(memberId: str, isbn: str) -> Loan:
        return {"id": "ln_9", "isbn": isbn, "holder": memberId, "due": "2026-06-01"}

    return server


def tracker():
    """Noun first, records inside envelopes, nested references, and errors told as values."""
    server = FastMCP("tracker")
    projects = [{"key": "WEB", "name": "Web shop"}, {"key": "OPS", "name": "Operations"}]
    people = [{"id": n, "login": login} for n, login in enumerate(("kim", "lou", "max"), 1)]
    issues = [
        {"project": p["key"], "number": n, "summary": f"Bug {n}", "assignee": {"id": n % 3 + 1}}
        for p in projects
        for n in range(1, 4)
    ]
    notes = [{"project": "WEB", "issue": n, "text": "Seen.", "author": {"id": 2}} for n in (1, 2)]

    def listed(name, rows):
        return {"ok": True, "result": {name: rows, "page_info": {"has_next": False}}}

    def found(name, rows):
        return {"ok": True, name: rows[0]} if rows else {"ok": False, "error": "not_found"}

    @tool(server, reads=True, name="projects.list")
    def projects_list() -> dict:
        return listed("projects", projects)

    @tool(server, reads=True, name="issues.list")
    def issues_list(project: str, assignee_id: int | None = None) -> dict:
        return listed("issues", where(issues, project=project))  # It ignores the other filter.

    @tool(server, reads=True, name="issues.get")
    def issues_get(project: str, number: int) -> dict:
        return found("issue", where(issues, project=project, number=number))

    @tool(server, reads=True, name="notes.list")
    def notes_list(project: str, issue_number: int) -> dict:
        return listed("notes", where(notes, project=project, issue=issue_number))

    @tool(server, reads=True, name="people.list")
    def people_list() -> dict:
        return listed("people", people)

    @tool(server, reads=True, name="people.get")
    def people_get(id: int) -> dict:
        return found("person", where(people, id=id))

    @tool(server, reads=True, name="alerts.list")
    def alerts_list(person_id: int | None = None) -> dict:
        return listed("alerts", [{"id": 1, "text": "Disk full"}])  # It ignores its filter.

    return server


def marina(filter_name, field):
    """Its lists give one row a page, so only a filter finds the others."""
    server = FastMCP("marina")
    owners = [{"id": f"own_{n}", field: name} for n, name in enumerate(("Ines", "Tom", "Mei"))]
    vessels = [{"id": f"ves_{n}", "owner_id": f"own_{n}"} for n in range(3)]

    def list_owners(text: Annotated[str, Field(alias=filter_name)] = "", limit: int = 1) -> dict:
        return {"data": [row for row in owners if text in row[field]][:limit]}

    tool(server, reads=True)(list_owners)

    @tool(server, reads=True)
    def list_vessels(owner_id: str) -> dict:
        return {"data": where(vessels, owner_id=owner_id)}

    @tool(server, reads=True)
    def search_notices(q: str) -> dict:
        return {"data": [{"id": 1, "title": "Dredging"}] if q in "Dredging" else []}

    @tool(server, reads=True)
    def get_notice(notice_id: int) -> dict:
        return one([{"id": 1, "title": "Dredging", "body": "Pier B is shut."}], id=notice_id)

    return server


if __name__ == "__main__":
    globals()[sys.argv[1]]().run(show_banner=False, log_level="CRITICAL")
