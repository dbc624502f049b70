/** What the user has yet to see of the conversations that are out of sight. */

import * as vscode from "vscode";
import type { Tab } from "../shared/messages";
import type { Conversation } from "./conversation";

export class Attention {
  private readonly asking = new WeakSet<Conversation>();
  private readonly unread = new WeakSet<Conversation>();

  constructor(private readonly show: (conversation: Conversation) => unknown) {}

  /** Call after each change. A conversation that begins to wait out of sight says so, once. */
  watch(conversation: Conversation, inSight: boolean): void {
    if (inSight) this.unread.delete(conversation);
    else if (conversation.turns.busy) this.unread.add(conversation);
    if (!conversation.questions.all.length) this.asking.delete(conversation);
    else if (!this.asking.has(conversation)) {
      this.asking.add(conversation);
      if (!inSight) void this.notify(conversation);
    }
  }

  statusOf(conversation: Conversation): Tab["status"] {
    if (conversation.questions.all.length) return "asking";
    if (conversation.turns.busy) return "working";
    if (conversation.turns.failed) return "failed";
    return this.unread.has(conversation) ? "unread" : undefined;
  }

  private async notify(conversation: Conversation): Promise<void> {
    const name = conversation.name.replaceAll("](", "] ("); // a link in a notification can run a command
    if (await vscode.window.showInformationMessage(`“${name}” needs your answer.`, "Show")) this.show(conversation);
  }
}
