// Arguments: an endpoint's URL, and tools to call.
const { Client } = require("@modelcontextprotocol/sdk/client/index.js");
const { StreamableHTTPClientTransport } = require("@modelcontextprotocol/sdk/client/streamableHttp.js");

const [url, ...tools] = process.argv.slice(1);
// It ends in half of a surrogate pair, as text that a program has cut short can.
const text = "x".repeat(299999) + "\ud83d";

async function main() {
  const client = new Client({ name: "world", version: "1" });
  const transport = new StreamableHTTPClientTransport(new URL(url));

  await client.connect(transport);
  console.log((await client.listTools()).tools.map((tool) => tool.name).join(" "));
  for (const name of tools) {
    console.log(await client.callTool({ name, arguments: { text } }).then(
      (result) => result.content[0].text, (error) => `${error.name}: ${error.message}`));
  }
  await transport.terminateSession();
  await client.close();
}

main();
