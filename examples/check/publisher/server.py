"""A publishing server on which every call succeeds, and nothing can be published.

Start it with --with-save to add the tool that it lacks.
"""

import sys
from typing import Any

from mcp.server import MCPServer
from mcp.types import ToolAnnotations

READS = ToolAnnotations(read_only_hint=True)
WRITES = ToolAnnotations(read_only_hint=False, destructive_hint=False)

server = MCPServer("publisher", version="1.0", log_level="WARNING")
articles = {"a-17": {"id": "a-17", "title": "Winter timetable", "status": "draft"}}
plans: dict[str, str] = {}


@server.tool(annotations=READS)
def health() -> dict[str, bool]:
    """Say whether the service is up."""
    return {"ok": True}


@server.tool(annotations=READS)
def scan_portfolio() -> dict[str, Any]:
    """Scan all articles for what publishing would affect."""
    scan = {"scan_id": "scan-204", "articles": len(articles)}
    return scan if plans else {**scan, "message": "A saved impact plan is needed next."}


@server.tool(annotations=READS)
def get_article(id: str) -> dict[str, str]:
    """Get one article by its id."""
    return articles[id]


@server.tool(annotations=READS)
def get_impact_plan(scan_id: str) -> dict[str, str | None]:
    """Get the impact plan of a scan."""
    return {"scan_id": scan_id, "plan": plans.get(scan_id)}


@server.tool(annotations=WRITES)
def publish_article(article_id: str) -> dict[str, str]:
    """Publish an article."""
    if plans:
        articles[article_id]["status"] = "published"
    return articles[article_id]


def save_impact_plan(scan_id: str, plan: str) -> dict[str, str]:
    """Save the impact plan of a scan."""
    plans[scan_id] = plan
    return {"scan_id": scan_id, "plan": plan}


if __name__ == "__main__":
    if "--with-save" in sys.argv:
        server.add_tool(save_impact_plan, annotations=WRITES)
    server.run()
