/** The status-bar item, which shows that the agent works or waits even when the chat is hidden. */

import * as vscode from "vscode";
import type { State } from "../shared/messages";
import type { Chat } from "./chat";

export function statusItem(chat: Chat): vscode.Disposable {
  const item = vscode.window.createStatusBarItem("status", vscode.StatusBarAlignment.Right);
  item.name = "acp-server";
  item.command = "acpServer.open";
  const draw = () => {
    const { state } = chat;
    const [icon, tooltip] = look(state);
    if (item.tooltip === tooltip) return;
    const asking = state.questions.length > 0;
    item.text = `$(${icon}) acp-server`;
    item.tooltip = tooltip;
    item.backgroundColor = asking ? new vscode.ThemeColor("statusBarItem.warningBackground") : undefined;
    void vscode.commands.executeCommand("setContext", "acpServer.asking", asking);
  };
  draw();
  item.show();
  return vscode.Disposable.from(item, chat.onChange(draw));
}

function look({ obstacle, questions, busy }: State): [icon: string, tooltip: string] {
  if (questions.length) return ["bell-dot", "The agent is waiting for you"];
  if (obstacle) return ["warning", obstacle.title];
  return busy ? ["loading~spin", "The agent is working"] : ["comment", "Open the chat"];
}
