"""A software team's tracker: issues, pull requests and builds."""

from typing import Annotated, Literal

from toolsift.demo.servers.kit import PEOPLE, DemoServer, Row, Table, about

server = DemoServer("tracker", "A software team's issues, pull requests, builds and releases.")

_PARTS = ("Checkout", "Login", "Search", "Invoice export")
_FAULTS = ("is slow", "crashes on empty input", "shows the wrong total")

issues = Table(
    "iss",
    (
        {
            "title": f"{_PARTS[n % 4]} {_FAULTS[n % 3]}",
            "state": "closed" if n % 5 == 4 else "open",
            "assignee": PEOPLE[n % 6],
            "labels": ["bug"],
        }
        for n in range(12)
    ),
)
comments = Table("com", [{"issue": "iss_2", "text": "It happens in every browser."}])
pulls = Table("pr", ({"title": f"Speed up {part.lower()}", "state": "open"} for part in _PARTS))
builds = Table("run", ({"branch": "main", "passed": n != 2} for n in range(4)))
releases = Table("rel", [{"version": "1.4.0", "notes": "Faster search."}])

IssueId = Annotated[str, about("The issue's id, from list_issues or search_issues.", "iss_2")]
PullId = Annotated[str, about("The pull request's id, from list_pull_requests.", "pr_1")]
BuildId = Annotated[str, about("The build's id, from list_builds.", "run_3")]
State = Annotated[Literal["open", "closed"], about("Only those in this state.", "open")]


@server.reads
def list_issues(
    state: State = "open", assignee: Annotated[str | None, about("Only this person's.")] = None
) -> Row:
    """List open or closed issues, such as the bugs assigned to one person.

    Do not use when: you are looking for certain words; use search_issues.
    """
    return {"issues": issues.where(state=state, assignee=assignee)}


@server.reads
def search_issues(text: Annotated[str, about("Words to look for.", "login")]) -> Row:
    """Find issues that mention some words.

    Use when: checking whether a bug is already reported.
    Limitations: it does not look in comments.
    """
    return {"issues": issues.containing(text)}


@server.reads
def get_issue(issue_id: IssueId) -> Row:
    """Read one issue with its whole discussion."""
    return {**issues.get(issue_id), "comments": comments.where(issue=issue_id)}


@server.writes
def create_issue(
    title: Annotated[str, about("One line that names the problem.", "Login times out")],
    body: Annotated[str, about("Steps to reproduce it, in Markdown.")] = "",
) -> Row:
    """Report a new bug or ask for a feature, by filing a ticket.

    Do not use when: it is reported already; use add_comment.
    """
    return issues.add(title=title, body=body, state="open", assignee=None, labels=[])


@server.writes
def add_comment(issue_id: IssueId, text: Annotated[str, about("In Markdown.", "Fixed.")]) -> Row:
    """Reply in an issue's discussion."""
    return comments.add(issue=issues.get(issue_id)["id"], text=text)


@server.writes
def assign_issue(issue_id: IssueId, person: Annotated[str, about("A user name.", "chen")]) -> Row:
    """Make one person responsible for an issue. It replaces the earlier assignee."""
    return issues.change(issue_id, assignee=person)


@server.writes
def label_issue(
    issue_id: IssueId, labels: Annotated[list[str], about("Labels to add.", ["urgent"])]
) -> Row:
    """Tag an issue with labels, such as its priority."""
    return issues.change(issue_id, labels=sorted({*issues.get(issue_id)["labels"], *labels}))


@server.writes
def close_issue(issue_id: IssueId) -> Row:
    """Mark an issue as resolved. Its discussion stays readable."""
    return issues.change(issue_id, state="closed")


@server.reads
def list_pull_requests(state: State = "open") -> Row:
    """List pull requests, such as the code changes that wait for a review."""
    return {"pull_requests": pulls.where(state=state)}


@server.writes
def review_pull_request(
    pull_id: PullId,
    verdict: Annotated[Literal["approve", "request_changes"], about("The outcome.", "approve")],
) -> Row:
    """Approve a pull request, or ask its author for changes.

    Limitations: it does not merge; use merge_pull_request for that.
    """
    return pulls.change(pull_id, review=verdict)


@server.destroys
def merge_pull_request(pull_id: PullId) -> Row:
    """Merge a pull request into the main branch.

    Limitations: it cannot be undone from here.
    """
    return pulls.change(pull_id, state="closed", merged=True)


@server.reads
def list_builds(branch: Annotated[str, about("The branch's name.", "main")] = "main") -> Row:
    """List a branch's CI builds, and whether their tests passed or failed."""
    return {"builds": builds.where(branch=branch)}


@server.reads
def get_build_log(build_id: BuildId) -> str:
    """Read the output of one CI build.

    Use when: finding out why a build failed.
    """
    passed = builds.get(build_id)["passed"]
    outcomes = ("ok" if passed or n != 611 else "FAILED: wrong total" for n in range(900))
    return "\n".join(f"test_case_{n} ... {outcome}" for n, outcome in enumerate(outcomes))


@server.writes
def rerun_build(build_id: BuildId) -> Row:
    """Start a CI build again, as after a flaky test."""
    return builds.add(branch=builds.get(build_id)["branch"], passed=None)


@server.writes
def create_release(
    version: Annotated[str, about("A semantic version.", "1.5.0")],
    notes: Annotated[str, about("What changed, in Markdown.")] = "",
) -> Row:
    """Publish a new version of the software from the main branch."""
    return releases.add(version=version, notes=notes)
