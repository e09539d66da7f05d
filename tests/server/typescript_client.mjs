// Makes tool calls with the TypeScript SDK's client, and prints what came back as JSON.
// Usage: node typescript_client.mjs NODE_MODULES '{"target": URL or [command...], "era", "calls"}'
import { createRequire } from "node:module";

const [modules, job] = process.argv.slice(2);
const require = createRequire(`${modules}/`);
const { Client, StreamableHTTPClientTransport } = require("@modelcontextprotocol/client");
const { StdioClientTransport } = require("@modelcontextprotocol/client/stdio");

const { target, era, calls } = JSON.parse(job);
const client = new Client(
  { name: "test", version: "1" },
  {
    capabilities: { elicitation: {} },
    versionNegotiation: { mode: era === "modern" ? { pin: "2026-07-28" } : "legacy" },
  },
);
client.setRequestHandler("elicitation/create", async () => ({
  action: "accept",
  content: { name: "Ada" },
}));
await client.connect(
  Array.isArray(target)
    ? new StdioClientTransport({ command: target[0], args: target.slice(1), env: process.env })
    : new StreamableHTTPClientTransport(new URL(target)),
);
const { tools } = await client.listTools();
const results = await Promise.all(calls.map((call) => client.callTool(call)));
const revision = client.getNegotiatedProtocolVersion();
console.log(JSON.stringify({ revision, tools: tools.map((tool) => tool.name), results }));
await client.close();
