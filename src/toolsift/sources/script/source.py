"""The source that runs a caller's script. It loads the sandbox when the first one comes."""

from typing import TYPE_CHECKING

from toolsift.base.errors import Refusal
from toolsift.base.jsonvalue import JsonObject
from toolsift.catalog import Server, Tool
from toolsift.config.sections.scripts import ScriptSettings
from toolsift.sources.source import CallContext, Source

if TYPE_CHECKING:
    from toolsift.sources.script.sandbox import Sandbox

_DEFINITION = {"name": "script"}
SCRIPT = Tool("script", "toolsift", _DEFINITION, _DEFINITION)
"""What a script's request runs. It is in no catalog: policy judges each of its calls instead."""

MAX_CHARACTERS = 200_000


class ScriptSource(Source):
    def __init__(self, settings: ScriptSettings) -> None:
        self.server = Server(SCRIPT.server, (SCRIPT,))
        self._settings = settings
        self._sandbox: Sandbox | None = None

    async def call(self, tool: Tool, arguments: JsonObject, context: CallContext) -> JsonObject:
        return await self.run(arguments["script"], arguments.get("params") or {}, context)

    async def run(self, script: str, params: JsonObject, context: CallContext) -> JsonObject:
        if len(script) > MAX_CHARACTERS:
            raise Refusal(
                "invalid_arguments",
                f"A script may have {MAX_CHARACTERS:,} characters. Nothing was run. Have it "
                "fetch its data, with call() or result().",
            )
        from toolsift.sources.script.run import Run
        from toolsift.sources.script.sandbox import Sandbox

        self._sandbox = self._sandbox or Sandbox(self._settings)
        return (await Run(script, params, context, self._sandbox).answer()).raw

    async def aclose(self) -> None:
        if self._sandbox:
            await self._sandbox.aclose()
            self._sandbox = None
