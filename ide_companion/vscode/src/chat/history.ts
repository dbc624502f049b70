/** The list of this folder's past conversations. */

import type * as acp from "@agentclientprotocol/sdk";
import * as vscode from "vscode";
import { messageOf } from "../shared/errors";
import type { Agent } from "./agent";
import type { Chat } from "./chat";

const MAX_LISTED = 1000;
const DELETE = { iconPath: new vscode.ThemeIcon("trash"), tooltip: "Delete" };

type Entry = vscode.QuickPickItem & { sessionId: string; title: string };

/** The chat is revealed only afterwards: it takes the focus a moment later, which would close the list. */
export async function showHistory(chat: Chat, reveal: () => Promise<void>): Promise<void> {
  await chat.started();
  const agent = chat.agent;
  if (!agent?.connected) {
    await reveal();
    throw new Error("The agent is not running. The chat says why.");
  }
  const list = vscode.window.createQuickPick<Entry>();
  list.items = (await sessionsOf(agent)).map(({ sessionId, title, updatedAt }) => ({
    sessionId,
    title: title || "Untitled",
    label: (title || "Untitled").replaceAll("$(", "\\$("),
    description: updatedAt ? new Date(updatedAt).toLocaleString([], { dateStyle: "medium", timeStyle: "short" }) : "",
    buttons: agent.capabilities.sessionCapabilities?.delete ? [DELETE] : [],
  }));
  list.placeholder = list.items.length ? "Open a past conversation" : "This folder has no past conversations";
  list.onDidHide(() => list.dispose());
  list.onDidAccept(() => {
    const [chosen] = list.selectedItems;
    list.hide();
    if (chosen) void chat.open({ id: chosen.sessionId, title: chosen.title });
    void reveal();
  });
  list.onDidTriggerItemButton(async ({ item }) => {
    const open = chat.conversations.find(({ id }) => id === item.sessionId);
    const detail = `${open?.turns.busy ? "Its turn will be stopped. " : ""}This cannot be undone.`;
    if (!(await vscode.window.showWarningMessage(`Delete “${item.title}”?`, { modal: true, detail }, "Delete"))) return;
    try {
      if (open) await chat.close(open);
      await agent.rpc.request("session/delete", { sessionId: item.sessionId });
      await showHistory(chat, reveal);
    } catch (error) {
      void vscode.window.showErrorMessage(messageOf(error));
    }
  });
  list.show();
}

async function sessionsOf(agent: Agent): Promise<acp.SessionInfo[]> {
  const sessions: acp.SessionInfo[] = [];
  let cursor: string | null | undefined;
  do {
    const page: acp.ListSessionsResponse = await agent.rpc.request("session/list", { cwd: agent.launch.cwd, cursor });
    sessions.push(...page.sessions);
    cursor = page.nextCursor;
  } while (cursor && sessions.length < MAX_LISTED);
  return sessions;
}
