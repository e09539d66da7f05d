"""The official conformance suite, through the gateway, in all four pairings of era."""

import json
import re
import subprocess
import sys

import httpx2
import pytest

from tests import peers
from tests.server import conformance_server
from tests.server.harness import ERAS, LEGACY, MODERN, Web, http_process, write_config

# docs/measurements/conformance.md gives the reason for each.
NOT_OFFERED = ("tasks-", "sep-2640-skills-", "server-sse-polling")
NEED_A_NEWER_UPSTREAM = {
    "sep-2322-elicitation-incomplete",
    "sep-2322-ignore-unexpected-params",
    "sep-2322-multiple-inputs-incomplete",
    "sep-2575-missing-capability-http-400",
    "sep-2575-server-rejects-undeclared-capability",
}
RUNS = {
    ("legacy", LEGACY): ("conformance-next", "--requirements", LEGACY),
    ("modern", LEGACY): ("@modelcontextprotocol/conformance", "--suite", "all"),
    ("legacy", MODERN): ("conformance-next", "--requirements", MODERN),
    ("modern", MODERN): ("conformance-next", "--requirements", MODERN),
}
# The suite gives some replies half a second, which a busy machine can miss.
TRIES = 4


@pytest.fixture(scope="module", params=ERAS)
def served(request, tmp_path_factory):
    peers.node()
    folder = tmp_path_factory.mktemp("conformance")
    upstream = {"command": sys.executable, "args": [conformance_server.__file__]}
    servers = {"suite": {**upstream, "protocol": request.param, "prefix": False}}
    with http_process(folder, "-c", write_config(folder, servers, mode="direct")) as (url, _):
        first = Web().modern("tools/call", {"name": "suite__test_simple_text"})
        assert "result" in httpx2.post(url, **first, timeout=None, trust_env=False).json()
        yield url, request.param


def run_suite(url, folder, package, *options):
    """The checks of each scenario."""
    program = peers.NODE_MODULES / package / "dist/index.js"
    command = [peers.node(), program, "server", "--url", url, "-o", folder, *options]
    subprocess.run(command, capture_output=True, check=False)
    found = {}
    for path in folder.glob("*/checks.json"):
        scenario = re.fullmatch(r"server-(.+)-\d{4}-.+Z", path.parent.name)[1]
        if not scenario.startswith(NOT_OFFERED):
            found[scenario] = json.loads(path.read_text())
    return found


@pytest.mark.parametrize("revision", [LEGACY, MODERN])
def test_every_scenario_that_applies_passes(served, revision, tmp_path):
    url, upstream = served
    package, *options = RUNS[upstream, revision]
    excused = NEED_A_NEWER_UPSTREAM if (upstream, revision) == ("legacy", MODERN) else ()

    def faults(checks):
        failed = (check for check in checks if check["status"] in ("FAILURE", "WARNING"))
        return [(c["id"], c.get("errorMessage")) for c in failed if c["id"] not in excused]

    results = run_suite(url, tmp_path / "all", package, *options)
    assert len(results) >= (40 if revision == MODERN else 31)
    for attempt in range(1, TRIES):
        for scenario in [name for name, checks in results.items() if faults(checks)][:3]:
            version = ("--spec-version", revision) if package == "conformance-next" else ()
            folder = tmp_path / f"{attempt}-{scenario}"
            results |= run_suite(url, folder, package, "--scenario", scenario, *version)
    assert {name: faults(checks) for name, checks in results.items() if faults(checks)} == {}
