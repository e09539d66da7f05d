import socket

import pytest

from tests.hosts import probe
from tests.hosts.real.drivers import HOSTS
from tests.hosts.real.model import Model


@pytest.fixture(scope="session", autouse=True)
def _only_loopback():
    if [name for _, name in socket.if_nameindex()] != ["lo"]:
        pytest.exit("Real hosts run only where there is no network: use scripts/test-hosts.", 2)


@pytest.fixture
def host(request, tmp_path):
    """The host that the test's `host` parameter names, with `host.url` for a remote server."""
    with Model() as model:
        host = HOSTS[request.param](tmp_path, model)
        with probe.serve("web", host.log) as remote:
            host.url = f"http://127.0.0.1:{remote.server_port}/mcp"
            yield host
            host.shell("toolsift", "stop")
            remote.shutdown()
        model.shutdown()
