"""The definition of `read_result`, which every host pays for on every turn."""

from toolsift.base.jsonvalue import JsonObject

READ_RESULT_TOOL: JsonObject = {
    "name": "read_result",
    "description": "Read more of a large result that toolsift shortened, without calling its "
    "tool again. Pass its `result` and what you need.",
    "inputSchema": {
        "type": "object",
        "properties": {
            "result": {"type": "string"},
            "cursor": {"type": "string", "description": "Next page"},
            "id": {"type": "string", "description": "One whole item"},
            "path": {"type": "string", "description": "Part of the item or result: a.b[0]"},
            "find": {"type": "string", "description": "Plain text to look for"},
            "filter": {"type": "string", "description": "status=paid and amount>100"},
            "sort": {"type": "string", "description": "Field; -field descends"},
            "count": {"type": "string", "description": "Field to count by"},
            "fields": {"type": "string", "description": "To show: a,b"},
            "line": {"type": "integer", "description": "Read text from here"},
            "column": {"type": "integer"},
        },
        "required": ["result"],
    },
    "annotations": {"readOnlyHint": True},
}
