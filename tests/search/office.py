"""A small catalog of everyday tools."""

from tests.toolbox import catalog, definition

SERVERS = {
    "files": [
        definition("read_file", "Read the contents of a file.", path="string"),
        definition("write_file", "Write text to a file, replacing it.", path="string"),
        definition("delete_file", "Remove a file for good.", path="string"),
        definition("list_directory", "List the entries of a directory.", path="string"),
    ],
    "github": [
        definition("create_issue", "Open a new issue in a repository.", title="string"),
        definition("list_issues", "List the issues of a repository."),
        definition("merge_pull_request", "Merge a pull request."),
    ],
    "gitlab": [definition("create_issue", "Open a new issue in a project.", title="string")],
    "chat": [
        definition("post_message", "Post a message to a channel.", channel="string"),
        definition("search", "Find messages by their words."),
    ],
    "shop": [
        definition("refundOrder", "Give a customer their money back for an order."),
        definition("getOrder", "Show one order. Do not use this to track a parcel."),
        definition("whereabouts", "Track a parcel on its way."),
        definition("ship", "Send goods.", carrier={"type": "string", "enum": ["fedex", "dhl"]}),
    ],
    "sky": [definition("get_forecast", "Get the weather forecast for a city.", city="string")],
}


def office(**more):
    return catalog(**{**SERVERS, **more})


def names(index, *queries, limit=5, **options):
    return [hit.name for hit in index.search(queries, limit=limit, **options)]
