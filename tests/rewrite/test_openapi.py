"""`rewrite --emit openapi`: a third party's tool applies the Overlay, and FastMCP loads the API."""

import asyncio
import json
from copy import deepcopy
from pathlib import Path

import pytest
import yaml
from fastmcp import FastMCP
from oas_patch import apply_overlay, validate

from tests.rewrite.kit import rewrite, save_catalog, save_overlay

TEXT = {"type": "string"}
PET = {"$ref": "#/components/schemas/Pet"}
LIMIT = {"$ref": "#/components/parameters/Limit"}


def operation(name, *parameters, body=None, **more):
    content = {"requestBody": {"content": {"application/json": {"schema": body}}}} if body else {}
    stated = {"operationId": name} if name else {}
    stated |= {"parameters": list(parameters)} if parameters else {}
    return {**stated, **content, "responses": {"200": {"description": "OK"}}, **more}


def query(name, **schema):
    return {"name": name, "in": "query", "schema": {**TEXT, **schema}}


API = {
    "openapi": "3.0.3",
    "info": {"title": "Pets", "version": "1"},
    "servers": [{"url": "http://127.0.0.1"}],
    "paths": {
        "/pets": {
            "get": operation("listPets", query("tag", description="Tag"), LIMIT, summary="List."),
            "post": operation("add-pet", body=PET, description="Add."),
        },
        "/pets/{id}": {
            "parameters": [{"name": "id", "in": "path", "required": True, "schema": TEXT}],
            "get": operation("get_pet__v1", query("view")),
            "put": operation("putPet", body={"allOf": [PET, {"properties": {"id": TEXT}}]}),
            "delete": operation(None, summary="Remove a pet"),
        },
        "/owners": {
            "get": operation("listOwners", LIMIT),
            "post": operation("addOwners", body={"type": "array", "items": TEXT}),
        },
    },
    "components": {
        "parameters": {"Limit": query("limit")},
        "schemas": {"Pet": {"type": "object", "properties": {"name": TEXT, "kind": TEXT}}},
    },
}
NOTES = {
    "listPets": {"tag": "1e3", "limit": "At most 50 pets."},
    "add_pet": {"name": 'What it\'s called: "Rex" # or \\so.', "kind": "Its species."},
    "get_pet": {"id": "The pet to show.", "view": "no"},
    "putPet": {"name": "Its new name.", "kind": "Its species.", "id__path": "Which one."},
    "Remove_a_pet": {},
    "addOwners": {"body": "Their names."},
}


def listed(document, **options):
    tools = asyncio.run(FastMCP.from_openapi(deepcopy(document), **options).list_tools())
    return {t.name: t.to_mcp_tool().model_dump(by_alias=True, exclude_none=True) for t in tools}


def overlaid(document):
    overlay = yaml.safe_load(Path("out/words.yaml").read_text())
    assert (
        "Validation successful" in validate(overlay, "log") and overlay["extends"] == "../api.yaml"
    )
    return apply_overlay(json.loads(json.dumps(document)), overlay)


def emit(document, code=0):
    Path("api.yaml").write_text(yaml.safe_dump(document, sort_keys=False))
    return rewrite("--emit", "openapi", "--source", "api.yaml", "--to", "out/words.yaml", code=code)


@pytest.mark.parametrize("version", ["3.0.3", "3.1.0"])
def test_each_tool_gets_its_own_words_and_its_entry_retires(version):
    document = {**API, "openapi": version}
    before = listed(document)
    save_catalog(*before.values())
    words = {"purpose": "It's “mine”.", "limitations": "a: b # c"}
    save_overlay(**{name: {**words, "parameters": notes} for name, notes in NOTES.items()})
    emit(document)
    after = listed(result := overlaid(document))

    for name, notes in NOTES.items():
        assert after[name]["description"] == "It's “mine”.\nLimitations: a: b # c"
        expected = deepcopy(before[name]["inputSchema"])
        for parameter, note in notes.items():
            suffix = " (Path parameter)" * parameter.endswith("__path")
            expected["properties"][parameter]["description"] = note + suffix
        assert after[name]["inputSchema"] == expected
    assert after["listOwners"] == before["listOwners"]
    assert result["components"]["schemas"]["Pet"]["properties"] == {
        "name": TEXT,
        "kind": {**TEXT, "description": "Its species."},
    }
    save_catalog(*after.values())
    assert {t["state"] for t in json.loads(rewrite("--check", "--json").stdout)["tools"]} == {
        "retired"
    }


def test_a_renamed_tool_is_found_by_its_text_and_a_strange_one_is_named():
    tools = listed(API, mcp_names={"listPets": "pets", "listOwners": "owners"})
    save_catalog(*tools.values())
    save_overlay(pets={"purpose": "Mine."}, owners={"purpose": "Lost."})
    assert "shop__owners is left out: no operation" in emit(API, code=3).stderr
    assert listed(overlaid(API))["listPets"]["description"] == "Mine."
