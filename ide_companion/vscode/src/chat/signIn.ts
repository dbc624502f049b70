/** Signing in by each of the agent's methods, and out. The agent stores the credentials, but for a gateway's. */

import type * as acp from "@agentclientprotocol/sdk";
import * as vscode from "vscode";
import type { Agent } from "./agent";
import type { Chat } from "./chat";
import type { SavedGateway } from "./gateway";

/** What goes with `authenticate`, as its `_meta`. */
type Credentials = { "api-key"?: string; gateway?: { baseUrl: string } };

const SIGN_OUT = "Sign Out";

export async function signIn(chat: Chat, saved: SavedGateway): Promise<void> {
  const agent = await running(chat);
  const methods = agent.introduction?.authMethods ?? [];
  const items = [...methods.filter((method) => !("type" in method)), ...methods.filter((method) => "type" in method)];
  const chosen = await vscode.window.showQuickPick(items.map(itemFor), {
    placeHolder: "How should the agent reach a model?",
    ignoreFocusOut: true,
  });
  const credentials = chosen && (await askFor(chosen.method, agent, saved));
  if (!credentials) return;
  await agent.rpc.request("authenticate", { methodId: chosen.method.id, _meta: credentials });
  await saved.keep(agent, credentials.gateway?.baseUrl, credentials["api-key"]);
  const wasWorking = !chat.current.obstacle; // so nothing in the chat will show the change
  await chat.reopen();
  if (wasWorking && Object.keys(credentials).length) {
    void vscode.window.showInformationMessage(`Signed in: ${chosen.method.name}. Choose a model under the prompt.`);
  }
}

export async function signOut(chat: Chat, saved: SavedGateway): Promise<void> {
  const agent = await running(chat);
  const detail = "This deletes the stored sign-in and every stored key, which acp-server also uses outside VS Code.";
  if (!(await vscode.window.showWarningMessage("Sign out of acp-server?", { modal: true, detail }, SIGN_OUT))) return;
  await agent.rpc.request("logout", {});
  await saved.keep(agent, undefined);
  await chat.reopen();
}

async function running(chat: Chat): Promise<Agent> {
  await chat.started();
  if (!chat.agent?.connected) throw new Error("The agent is not running. The chat says why.");
  return chat.agent;
}

function itemFor(method: acp.AuthMethod) {
  const label = "type" in method ? `${method.name} from a terminal` : method.name;
  return { label, detail: method.description?.replaceAll("`", ""), method };
}

/** Undefined if the user gave up. */
async function askFor(method: acp.AuthMethod, agent: Agent, saved: SavedGateway): Promise<Credentials | undefined> {
  if ("type" in method) return inTerminal(agent, method.name, method.args ?? [], method.env);
  if (method._meta?.gateway) return askForGateway(saved.address);
  if (method._meta?.["api-key"]) return askForKey(method.name, "Leave it empty to use the one that is already set.");
  if (method.id === "oauth-personal") return inTerminal(agent, method.name, ["auth", "--method", "google"]);
  if (method.id !== "vertex-ai") return {};
  const ways = [
    { label: "A Vertex key", ask: () => askForKey("Vertex key", "Leave it empty to use what is already set.") },
    { label: "A Google Cloud project", ask: () => inTerminal(agent, method.name, ["auth", "--method", "vertex"]) },
  ];
  return (await vscode.window.showQuickPick(ways, { placeHolder: method.name, ignoreFocusOut: true }))?.ask();
}

async function askForKey(title: string, prompt: string): Promise<Credentials | undefined> {
  const clean = (typed: string) => typed.trim().replace(/^(["'])(.*)\1$/, "$2");
  const validateInput = (typed: string) =>
    /\s|API_KEY=/i.test(clean(typed)) ? "That is more than a key. Give the key alone." : undefined;
  const typed = await vscode.window.showInputBox({
    title,
    prompt,
    validateInput,
    password: true,
    ignoreFocusOut: true,
  });
  if (typed === undefined) return undefined;
  return clean(typed) ? { "api-key": clean(typed) } : {};
}

async function askForGateway(value: string | undefined): Promise<Credentials | undefined> {
  const address = await vscode.window.showInputBox({
    title: "Gateway's address",
    prompt: "It must speak the Gemini API.",
    placeHolder: "https://gateway.example.com",
    value,
    validateInput: faultInAddress,
    ignoreFocusOut: true,
  });
  const key = address && (await askForKey("Gateway's key", "Leave it empty if the gateway needs none."));
  return key ? { ...key, gateway: { baseUrl: address.trim() } } : undefined;
}

function faultInAddress(address: string): string | undefined {
  const url = URL.canParse(address) ? new URL(address) : undefined;
  if (!url || !/^https?:$/.test(url.protocol)) return "Give an address that starts with https:// or http://.";
  return url.username || url.password ? "Leave the name and password out. The next box takes a key." : undefined;
}

/** The command stores what it is told, so there is nothing to hand over. */
function inTerminal({ launch }: Agent, name: string, shellArgs: string[], env?: Record<string, string>) {
  const { command: shellPath, cwd } = launch;
  const terminal = vscode.window.createTerminal({ name, shellPath, shellArgs, cwd, env, isTransient: true });
  terminal.show();
  return new Promise<Credentials | undefined>((resolve) => {
    const listener = vscode.window.onDidCloseTerminal((closed) => {
      if (closed !== terminal) return;
      listener.dispose();
      const succeeded = closed.exitStatus?.code === 0;
      const again = `To see why, run “acp-server ${shellArgs.join(" ")}” in a terminal.`;
      if (closed.exitStatus?.code) void vscode.window.showWarningMessage(`Signing in did not finish. ${again}`);
      resolve(succeeded ? {} : undefined);
    });
  });
}
