/** Closing a conversation, after asking if that would stop or discard anything. */

import * as vscode from "vscode";
import { isBlank } from "../shared/messages";
import type { Chat } from "./chat";
import type { Conversation } from "./conversation";

export async function askAndClose(chat: Chat, conversation: Conversation): Promise<void> {
  const losses = [
    conversation.turns.busy && "Its turn will be stopped.",
    !isBlank(conversation.draft) && "The prompt that you have not sent will be discarded.",
  ].filter(Boolean);
  const options = { modal: true, detail: losses.join(" ") };
  if (losses.length && !(await vscode.window.showWarningMessage(`Close “${conversation.name}”?`, options, "Close"))) {
    return;
  }
  await chat.close(conversation);
}
