// Approves one turn and cancels the next with the SDK's v2 client. Arguments: the agent's command.
import { spawn } from "node:child_process";
import { Readable, Writable } from "node:stream";
import * as acp from "@agentclientprotocol/sdk/experimental/v2";

const [command, ...args] = process.argv.slice(2);
const child = spawn(command, args, { stdio: ["pipe", "pipe", "ignore"] });
const seen = { said: "", stops: [], cards: {} };
let turnEnded;

await acp
  .client({ name: "v2-sdk" })
  .onNotification("session/update", ({ params: { update } }) => {
    if (update.sessionUpdate === "agent_message_chunk") seen.said += update.content.text;
    if (update.sessionUpdate === "tool_call_update") seen.cards[update.toolCallId] = update.status;
    if (update.state === "idle") turnEnded(update.stopReason);
  })
  .onRequest("session/request_permission", async ({ params, agent, signal }) => {
    if (seen.stops.length === 0) {
      const { optionId } = params.options.find((option) => option.kind === "allow_once");
      return { outcome: { outcome: "selected", optionId } };
    }
    const withdrawn = new Promise((resolve) => signal.addEventListener("abort", resolve));
    await agent.notify("session/cancel", { sessionId: params.sessionId });
    await withdrawn;
    return { outcome: { outcome: "cancelled" } };
  })
  .connectWith(acp.ndJsonStream(Writable.toWeb(child.stdin), Readable.toWeb(child.stdout)), async (agent) => {
    await agent.request("initialize", { protocolVersion: acp.PROTOCOL_VERSION, info: { name: "v2-sdk", version: "1" } });
    const { sessionId } = await agent.request("session/new", { cwd: process.cwd() });
    for (const text of ["Write one.", "Write another."]) {
      const stop = new Promise((resolve) => (turnEnded = resolve));
      await agent.request("session/prompt", { sessionId, prompt: [{ type: "text", text }] });
      seen.stops.push(await stop);
    }
  });

child.stdin.end();
console.log(JSON.stringify(seen));
