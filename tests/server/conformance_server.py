"""The tools, prompts and resources that the conformance suite calls, on the official SDK.

It speaks both eras on stdio, so that the suite can run through the gateway in all four pairings.
"""

import json
import warnings

import anyio
import mcp_types as types
from mcp import MCPError
from mcp.server import NotificationOptions, Server
from mcp.server.stdio import stdio_server
from mcp.server.subscriptions import InMemorySubscriptionBus, ListenHandler
from mcp.shared.message import ServerMessageMetadata
from mcp.shared.subscriptions import PromptsListChanged, ToolsListChanged

PIXEL = (
    "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAA"
    "DUlEQVR42mP8z8DwHwAFBQIAX8jx0gAAAABJRU5ErkJggg=="
)
IMAGE = {"type": "image", "data": PIXEL, "mimeType": "image/png"}
SILENCE = "UklGRiYAAABXQVZFZm10IBAAAAABAAEAQB8AAAB9AAACABAAZGF0YQIAAAA="
STRING = {"type": "string"}


def text(words):
    return {"type": "text", "text": words}


def embedded(uri):
    return {"type": "resource", "resource": {"uri": uri, "mimeType": "text/plain", "text": "Text."}}


def fields(**properties):
    return {"type": "object", "properties": properties}


def form(message="Tell me.", **properties):
    params = {"message": message, "requestedSchema": fields(**properties)}
    return {"method": "elicitation/create", "params": params}


def titled(*values):
    return [{"const": value, "title": value.title()} for value in values]


SAMPLE = {
    "method": "sampling/createMessage",
    "params": {"messages": [{"role": "user", "content": text("Say something.")}], "maxTokens": 100},
}
ROOTS = {"method": "roots/list", "params": {}}
NAME = form(name=STRING)
OPTIONS = {"type": "string", "enum": ["option1", "option2", "option3"]}

CONTENT = {
    "test_simple_text": [text("This is a simple text response for testing.")],
    "test_image_content": [IMAGE],
    "test_audio_content": [{"type": "audio", "data": SILENCE, "mimeType": "audio/wav"}],
    "test_embedded_resource": [embedded("test://embedded-resource")],
    "test_multiple_content_types": [text("Three kinds:"), IMAGE, embedded("test://mixed")],
    "json_schema_2020_12_tool": [text("Taken.")],
    "test_custom_header": [text("Taken.")],
}
# The rounds of questions that each tool asks.
QUESTIONS = {
    "test_sampling": [{"sample": SAMPLE}],
    "test_elicitation": [{"user": form(username=STRING, email=STRING)}],
    "test_elicitation_sep1034_defaults": [
        {
            "defaults": form(
                name={**STRING, "default": "John Doe"},
                age={"type": "integer", "default": 30},
                score={"type": "number", "default": 95.5},
                status={**STRING, "enum": ["active", "inactive", "pending"], "default": "active"},
                verified={"type": "boolean", "default": True},
            )
        }
    ],
    "test_elicitation_sep1330_enums": [
        {
            "enums": form(
                untitledSingle=OPTIONS,
                titledSingle={**STRING, "oneOf": titled("value1", "value2")},
                legacyEnum={**STRING, "enum": ["opt1", "opt2"], "enumNames": ["One", "Two"]},
                untitledMulti={"type": "array", "items": OPTIONS},
                titledMulti={"type": "array", "items": {"anyOf": titled("value1", "value2")}},
            )
        }
    ],
    "test_missing_capability": [{"sample": SAMPLE}],
    "test_streaming_elicitation": [{"user_name": NAME}],
    "test_input_required_result_elicitation": [{"user_name": NAME}],
    "test_input_required_result_sampling": [{"capital_question": SAMPLE}],
    "test_input_required_result_list_roots": [{"client_roots": ROOTS}],
    "test_input_required_result_request_state": [{"confirm": form(ok={"type": "boolean"})}],
    "test_input_required_result_multiple_inputs": [{"a": NAME, "b": SAMPLE, "c": ROOTS}],
    "test_input_required_result_multi_round": [{"step1": NAME}, {"step2": form(color=STRING)}],
    "test_input_required_result_tampered_state": [{"confirm": form(ok={"type": "boolean"})}],
    "test_input_required_result_capabilities": [{"sample": SAMPLE}],
}
ACTIONS = (
    "test_error_handling",
    "test_tool_with_logging",
    "test_logging_tool",
    "test_tool_with_progress",
    "test_trigger_tool_change",
    "test_trigger_prompt_change",
)
TOOLS = [*CONTENT, *QUESTIONS, *ACTIONS]
SCHEMAS = {
    "test_sampling": fields(prompt=STRING),
    "test_elicitation": fields(message=STRING),
    "test_custom_header": fields(region={**STRING, "x-mcp-header": "Region"}),
    "json_schema_2020_12_tool": {
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        "$defs": {"address": {"$anchor": "addressDef", **fields(street=STRING, city=STRING)}},
        **fields(
            name=STRING,
            address={"$ref": "#/$defs/address"},
            contactMethod={**STRING, "enum": ["phone", "email"]},
            phone=STRING,
            email=STRING,
        ),
        "allOf": [{"anyOf": [{"required": ["phone"]}, {"required": ["email"]}]}],
        "if": {"properties": {"contactMethod": {"const": "phone"}}, "required": ["contactMethod"]},
        "then": {"required": ["phone"]},
        "else": {"required": ["email"]},
        "additionalProperties": False,
    },
}
PROMPTS = {
    "test_simple_prompt": lambda _: [text("This is a simple prompt for testing.")],
    "test_prompt_with_arguments": lambda given: [text(f"With {given['arg1']}, {given['arg2']}")],
    "test_prompt_with_embedded_resource": lambda given: [embedded(given["resourceUri"])],
    "test_prompt_with_image": lambda _: [IMAGE, text("Look at it.")],
    "test_input_required_result_prompt": lambda _: [text("Thank you.")],
}
RESOURCES = {
    "test://static-text": {"mimeType": "text/plain", "text": "Static text."},
    "test://static-binary": {"mimeType": "image/png", "blob": PIXEL},
    "test://watched-resource": {"mimeType": "text/plain", "text": "Watched."},
}
REQUESTS = {
    "elicitation/create": (types.ElicitRequest, types.ElicitResult),
    "sampling/createMessage": (types.CreateMessageRequest, types.CreateMessageResult),
    "roots/list": (types.ListRootsRequest, types.ListRootsResult),
}

bus = InMemorySubscriptionBus()
added = {"tools": [], "prompts": []}


def is_modern(context):
    return context.protocol_version >= "2026"


async def ask(context, params, rounds):
    """None once every round is answered, else the `input_required` result to return."""
    if not is_modern(context):
        related = ServerMessageMetadata(related_request_id=context.request_id)
        for questions in rounds:
            async with anyio.create_task_group() as tasks:
                for question in questions.values():
                    kind, answer = REQUESTS[question["method"]]
                    request = kind.model_validate(question)
                    tasks.start_soon(context.session.send_request, request, answer, None, related)
        return None
    done = int(params.request_state or 0)
    done += rounds[done].keys() <= (params.input_responses or {}).keys()
    if done == len(rounds):
        return None
    if SAMPLE in rounds[done].values() and context.session.client_capabilities.sampling is None:
        raise MCPError(-32021, "Sampling is needed", {"requiredCapabilities": {"sampling": {}}})
    asking = {"inputRequests": rounds[done], "requestState": str(done)}
    return {"resultType": "input_required", **asking}


async def act(context, name):
    if "logging" in name:
        for words in ("Tool execution started", "Tool processing data", "Tool execution completed"):
            await context.session.send_log_message("info", words, None, context.request_id)
            await anyio.sleep(0.01)
    elif "progress" in name:
        for done in (0, 50, 100):
            await context.session.report_progress(done, 100)
            await anyio.sleep(0.05)
    elif name == "test_trigger_tool_change":
        added["tools"].append(f"added_{len(added['tools'])}")
        await bus.publish(ToolsListChanged())
        if not is_modern(context):
            await context.session.send_tool_list_changed()
    elif name == "test_trigger_prompt_change":
        added["prompts"].append(f"added_{len(added['prompts'])}")
        await bus.publish(PromptsListChanged())
        if not is_modern(context):
            await context.session.send_prompt_list_changed()


async def call_tool(context, params):
    name = params.name
    if name in QUESTIONS and (asking := await ask(context, params, QUESTIONS[name])):
        return asking
    await act(context, name)
    content = CONTENT.get(name, [text("state-ok")])
    result = {"content": content, "isError": name == "test_error_handling"}
    return types.CallToolResult.model_validate(result)


async def get_prompt(context, params):
    asks = params.name == "test_input_required_result_prompt"
    if asks and (asking := await ask(context, params, [{"user_context": form(context=STRING)}])):
        return asking
    blocks = PROMPTS[params.name](params.arguments)
    messages = [{"role": "user", "content": block} for block in blocks]
    return types.GetPromptResult.model_validate({"messages": messages})


async def read_resource(context, params):
    uri = params.uri
    if uri.startswith("test://template/"):
        body = {"mimeType": "application/json", "text": json.dumps({"id": uri.split("/")[3]})}
    elif not (body := RESOURCES.get(uri)):
        raise MCPError(-32602 if is_modern(context) else -32002, "Resource not found")
    return types.ReadResourceResult.model_validate({"contents": [{"uri": uri, **body}]})


def described(name, **more):
    return {"name": name, "description": f"For the scenario {name}.", **more}


def giving(kind, make):
    async def handler(context, params):
        return kind.model_validate(make())

    return handler


def build():
    def tools():
        names = TOOLS + added["tools"]
        return {"tools": [described(n, inputSchema=SCHEMAS.get(n, fields())) for n in names]}

    def prompts():
        return {"prompts": [described(name) for name in [*PROMPTS, *added["prompts"]]]}

    resources = {"resources": [described(uri[7:], uri=uri) for uri in RESOURCES]}
    templates = {"resourceTemplates": [described("data", uriTemplate="test://template/{id}/data")]}
    nothing = giving(types.EmptyResult, dict)
    return Server(
        "conformance",
        version="1",
        on_list_tools=giving(types.ListToolsResult, tools),
        on_call_tool=call_tool,
        on_list_prompts=giving(types.ListPromptsResult, prompts),
        on_get_prompt=get_prompt,
        on_list_resources=giving(types.ListResourcesResult, lambda: resources),
        on_list_resource_templates=giving(types.ListResourceTemplatesResult, lambda: templates),
        on_read_resource=read_resource,
        on_subscribe_resource=nothing,
        on_unsubscribe_resource=nothing,
        on_set_logging_level=nothing,
        on_subscriptions_listen=ListenHandler(bus),
        on_completion=giving(types.CompleteResult, lambda: {"completion": {"values": ["paris"]}}),
    )


async def main():
    server = build()
    options = server.create_initialization_options(NotificationOptions(True, True, True))
    async with stdio_server() as (reading, writing):
        await server.run(reading, writing, options)


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    anyio.run(main)
