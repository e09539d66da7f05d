"""A project tracker with one MCP tool for each of its 20 REST endpoints. Its data is made up."""

from typing import Any

from fastmcp import FastMCP
from fastmcp.exceptions import ToolError

Row = dict[str, Any]

mcp = FastMCP("tracker")
READ = {"readOnlyHint": True}
WRITE = {"readOnlyHint": False, "destructiveHint": False}
DESTROY = {"readOnlyHint": False, "destructiveHint": True}
TABLES: dict[str, list[Row]] = {}


def add(table: str, **fields: Any) -> Row:
    rows = TABLES.setdefault(table, [])
    rows.append({"id": max((row["id"] for row in rows), default=0) + 1, **fields})
    return rows[-1]


def select(table: str, **wanted: Any) -> Row:
    given = {key: value for key, value in wanted.items() if value is not None}
    return {"data": [row for row in TABLES[table] if given.items() <= row.items()]}


def one(table: str, key: int) -> Row:
    if not (rows := select(table, id=key)["data"]):
        raise ToolError(f"404: {table} has no id {key}")
    return rows[0]


def search(table: str, query: str) -> list[Row]:
    return [row for row in TABLES[table] if query.lower() in str([*row.values()]).lower()]


@mcp.tool(annotations=READ)
def list_clients() -> Row:
    """List clients."""
    return select("clients")


@mcp.tool(annotations=READ)
def get_client(client_id: int) -> Row:
    """Get a client."""
    return one("clients", client_id)


@mcp.tool(annotations=READ)
def list_projects(client_id: int | None = None) -> Row:
    """List projects."""
    return select("projects", client_id=client_id)


@mcp.tool(annotations=READ)
def get_project(project_id: int) -> Row:
    """Get a project."""
    return one("projects", project_id)


@mcp.tool(annotations=WRITE)
def create_project(name: str, client_id: int) -> Row:
    """Create a project."""
    return add("projects", name=name, client_id=client_id, archived=False)


@mcp.tool(annotations=WRITE)
def archive_project(project_id: int) -> Row:
    """Archive a project."""
    one("projects", project_id)["archived"] = True
    return one("projects", project_id)


@mcp.tool(annotations=READ)
def list_tasks(
    project_id: int | None = None, assignee_id: int | None = None, status: str | None = None
) -> Row:
    """List tasks."""
    return select("tasks", project_id=project_id, assignee_id=assignee_id, status=status)


@mcp.tool(annotations=READ)
def get_task(task_id: int) -> Row:
    """Get a task."""
    return one("tasks", task_id)


@mcp.tool(annotations=WRITE)
def create_task(project_id: int, title: str, due: str | None = None) -> Row:
    """Create a task."""
    return add("tasks", project_id=project_id, title=title, due=due, status="open")


@mcp.tool(annotations=WRITE)
def update_task(task_id: int, status: str | None = None, assignee_id: int | None = None) -> Row:
    """Update a task."""
    changes = {"status": status, "assignee_id": assignee_id}
    one("tasks", task_id).update({key: value for key, value in changes.items() if value})
    return one("tasks", task_id)


@mcp.tool(annotations=DESTROY)
def delete_task(task_id: int) -> Row:
    """Delete a task."""
    TABLES["tasks"].remove(one("tasks", task_id))
    return {"deleted": True}


@mcp.tool(annotations=READ)
def list_comments(task_id: int) -> Row:
    """List comments."""
    return select("comments", task_id=task_id)


@mcp.tool(annotations=WRITE)
def create_comment(task_id: int, body: str) -> Row:
    """Create a comment."""
    return add("comments", task_id=task_id, body=body)


@mcp.tool(annotations=READ)
def list_entries(task_id: int | None = None, user_id: int | None = None) -> Row:
    """List entries."""
    return select("entries", task_id=task_id, user_id=user_id)


@mcp.tool(annotations=WRITE)
def create_entry(task_id: int, user_id: int, duration: int) -> Row:
    """Create an entry."""
    return add("entries", task_id=task_id, user_id=user_id, minutes=duration)


@mcp.tool(annotations=READ)
def list_users() -> Row:
    """List users."""
    return select("users")


@mcp.tool(annotations=READ)
def get_user(user_id: int) -> Row:
    """Get a user."""
    return one("users", user_id)


@mcp.tool(annotations=READ)
def search_users(query: str) -> Row:
    """Search users."""
    return {"data": search("users", query)}


@mcp.tool(annotations=READ)
def search_pages(query: str) -> Row:
    """Search pages."""
    return {"data": [{"id": row["id"], "title": row["title"]} for row in search("pages", query)]}


@mcp.tool(annotations=READ)
def get_page(page_id: int) -> Row:
    """Get a page."""
    return one("pages", page_id)


for name, terms in (("Harbor Foods", "30 days"), ("Northlight Studio", "14 days")):
    add("clients", name=name, payment_terms=terms)
for name in ("Ada Okafor", "Ben Silva", "Chloe Tan"):
    add("users", name=name, email=f"{name.split()[0].lower()}@example.com")
for name, client in (("Web shop", 1), ("Loyalty app", 1), ("Brand refresh", 2)):
    add("projects", name=name, client_id=client, archived=False)
for n, title in enumerate(["Checkout", "Sign-in", "Logo", "Receipts", "Points", "Brochure"]):
    state = {"status": "done" if n < 2 else "open", "due": f"2027-03-1{n}"}
    add("tasks", project_id=n % 3 + 1, title=title, assignee_id=n % 3 + 1, **state)
    add("comments", task_id=n + 1, body=f"{title} is ready for review.")
    add("entries", task_id=n + 1, user_id=n % 3 + 1, minutes=45 * (n + 1))
add("pages", title="Expense policy", body="Send receipts within a month.")
add("pages", title="Release checklist", body="Tag, deploy, then tell the client.")

if __name__ == "__main__":
    mcp.run(show_banner=False, log_level="WARNING")
