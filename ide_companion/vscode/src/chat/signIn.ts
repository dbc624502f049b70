/** Signing in by one of the agent's methods. The agent stores the credentials; the extension keeps none. */

import type * as acp from "@agentclientprotocol/sdk";
import * as vscode from "vscode";
import type { Launch } from "./agent";
import type { Chat } from "./chat";

const API_KEY_METHOD = "gemini-api-key";

export async function signIn(chat: Chat): Promise<void> {
  await chat.started();
  const agent = chat.agent;
  if (!agent?.connected) throw new Error("The agent is not running. The chat says why.");
  const methods = agent.introduction?.authMethods ?? [];
  const items = methods.map((method) => ({ label: method.name, detail: method.description ?? undefined, method }));
  const method = (await vscode.window.showQuickPick(items, { placeHolder: "How do you want to sign in?" }))?.method;
  if (!method) return;
  if ("type" in method) {
    await runInTerminal(agent.launch, method);
    return chat.tryAgain();
  }
  const prompt = "Your Gemini API key. Leave it empty to use the one that is already set.";
  const options = { prompt, password: true, ignoreFocusOut: true };
  const key = method.id === API_KEY_METHOD ? await vscode.window.showInputBox(options) : "";
  if (key === undefined) return;
  await agent.rpc.request("authenticate", { methodId: method.id, _meta: key ? { "api-key": key } : undefined });
  await chat.reopen();
}

function runInTerminal({ command, cwd }: Launch, { name, args, env }: acp.AuthMethodTerminal): Promise<void> {
  const terminal = vscode.window.createTerminal({ name, shellPath: command, shellArgs: args, cwd, env });
  terminal.show();
  return new Promise((resolve) => {
    const listener = vscode.window.onDidCloseTerminal((closed) => {
      if (closed !== terminal) return;
      listener.dispose();
      resolve();
    });
  });
}
