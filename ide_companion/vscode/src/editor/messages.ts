/** Telling the user something outside the chat. */

import * as vscode from "vscode";

const HINT_MILLISECONDS = 4000;
/** VS Code cuts a notification off at one line, unless it has a button. */
export const DISMISS = "OK";

/** A few words in the status bar. */
export function hint(words: string): void {
  vscode.window.setStatusBarMessage(words, HINT_MILLISECONDS);
}

/** A notification makes a link of `[text](command:…)`, which a file's name could spell. */
export function inert(message: string): string {
  return message.replaceAll("](", "]\u200B(");
}
