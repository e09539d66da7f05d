from tests.servers import recorded
from tests.sources.mcp.support import Client, call


async def test_callers_share_a_connection_unless_their_scopes_differ(scripted, record, monkeypatch):
    source = await scripted()
    al, bo = Client(user="al").caller, Client(user="bo").caller
    for caller in (al, bo):
        assert await call(source, "echo", caller, text="a") == {"text": "a"}
    assert len(recorded(record, "initialize")) == 1
    monkeypatch.setattr("toolsift.sources.mcp.source.scope_of", lambda caller: caller.user)
    for caller in (al, bo, al, bo):
        assert await call(source, "echo", caller, text="a") == {"text": "a"}
    assert len(recorded(record, "initialize")) == 3
