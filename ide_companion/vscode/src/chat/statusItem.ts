/** The status-bar item, which shows that the agent works or waits even when the chat is hidden. */

import * as vscode from "vscode";
import type { Chat } from "./chat";

export function statusItem(chat: Chat): vscode.Disposable {
  const item = vscode.window.createStatusBarItem("status", vscode.StatusBarAlignment.Right);
  item.name = "acp-server";
  item.command = "acpServer.attend";
  let wasAsking = false;
  const draw = () => {
    const asking = chat.current.questions.all.length > 0;
    if (asking !== wasAsking) void vscode.commands.executeCommand("setContext", "acpServer.asking", asking);
    wasAsking = asking;
    const [icon, tooltip] = look(chat);
    if (item.tooltip === tooltip) return;
    item.text = `$(${icon}) acp-server`;
    item.tooltip = tooltip;
    item.accessibilityInformation = { label: `acp-server: ${tooltip}`, role: "button" };
    item.backgroundColor = chat.waiting.length ? new vscode.ThemeColor("statusBarItem.warningBackground") : undefined;
  };
  draw();
  item.show();
  return vscode.Disposable.from(item, chat.onChange(draw));
}

function look({ waiting, current, busy }: Chat): [icon: string, tooltip: string] {
  if (waiting.length > 1) return ["bell-dot", `${waiting.length} conversations need your answer`];
  if (waiting[0]) return ["bell-dot", `“${waiting[0].name}” needs your answer`];
  if (current.obstacle) return ["warning", current.obstacle.title];
  return busy ? ["loading~spin", "The agent is working"] : ["comment", "Open the chat"];
}
