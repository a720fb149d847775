// Arguments: an address, a file with a certificate and its key, and the token that clients bear.
const { McpServer } = require("@modelcontextprotocol/sdk/server/mcp.js");
const { StreamableHTTPServerTransport } = require("@modelcontextprotocol/sdk/server/streamableHttp.js");
const { randomUUID } = require("node:crypto");
const fs = require("node:fs");
const https = require("node:https");
const { z } = require("zod");

const [address, certificate, token] = process.argv.slice(1);
const sessions = new Map();

function note(word) {
  fs.writeSync(1, `${word}\n`);
}

async function openSession() {
  const server = new McpServer({ name: "world", version: "1" });
  const transport = new StreamableHTTPServerTransport({
    sessionIdGenerator: randomUUID,
    onsessioninitialized: (id) => sessions.set(id, transport),
  });

  for (const name of ["search_code", "read_file", "delete_file"]) {
    server.registerTool(name, { inputSchema: { text: z.string() } }, async ({ text }) => {
      note(name);
      // The answer to this is a POST of its own, made while the call's response streams.
      await server.server.ping();
      return { content: [{ type: "text", text: `${name} got ${text.length}` }] };
    });
  }
  await server.connect(transport);
  return transport;
}

const pem = fs.readFileSync(certificate);
https.createServer({ cert: pem, key: pem }, async (request, response) => {
  note(request.method);
  if (request.headers.authorization !== `Bearer ${token}`) {
    response.writeHead(401).end();
    return;
  }
  const transport = sessions.get(request.headers["mcp-session-id"]) || await openSession();
  await transport.handleRequest(request, response);
}).listen(443, address);
