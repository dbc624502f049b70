/** The extension's side of the web view: it sends what has changed, and does what the user asks. */

import * as vscode from "vscode";
import { messageOf } from "../shared/errors";
import type { FromView, Item, ToView } from "../shared/messages";
import type { Chat } from "./chat";
import { openFile, openLink } from "./links";
import { Mentions } from "./mentions";

export const VIEW = "acpServer.chat";
const FRAME_MILLISECONDS = 30;

export class ChatView implements vscode.WebviewViewProvider {
  private view: vscode.WebviewView | undefined;
  /** Messages wait here until the page has loaded. */
  private held: ToView[] | undefined = [];
  private sent: Item[] = [];
  private frame: NodeJS.Timeout | undefined;
  private readonly mentions = new Mentions();

  constructor(
    private readonly chat: Chat,
    private readonly assets: vscode.Uri,
  ) {
    chat.onChange(() => {
      this.frame ??= setTimeout(() => this.draw(), FRAME_MILLISECONDS);
    });
  }

  resolveWebviewView(view: vscode.WebviewView): void {
    this.view = view;
    view.webview.options = { enableScripts: true, enableForms: true, localResourceRoots: [this.assets] };
    view.webview.html = page(view.webview, this.assets);
    view.webview.onDidReceiveMessage((message: FromView) =>
      this.handle(message).catch((error) => vscode.window.showErrorMessage(messageOf(error))),
    );
    view.onDidDispose(() => {
      this.view = undefined;
      this.held = [];
    });
    void this.chat.started();
  }

  async reveal(message: ToView = { type: "focus" }): Promise<void> {
    await vscode.commands.executeCommand(`${VIEW}.focus`);
    this.post(message);
  }

  private post(message: ToView): void {
    if (this.held) this.held.push(message);
    else void this.view?.webview.postMessage(message);
  }

  private draw(): void {
    this.frame = undefined;
    if (!this.view || this.held) return;
    const { state, conversation } = this.chat;
    const items = conversation?.transcript.items ?? [];
    const changed = [...items.entries()].filter(([place, item]) => item !== this.sent[place]);
    this.sent = [...items];
    this.view.title = conversation?.title ?? "Chat";
    this.view.badge = { value: state.questions.length, tooltip: state.questions.length ? "Waiting for you" : "" };
    this.post({ type: "state", state, length: items.length, changed });
  }

  private greet(): void {
    const held = this.held ?? [];
    this.held = undefined;
    this.sent = [];
    this.draw();
    for (const message of held) this.post(message);
  }

  private async handle(message: FromView): Promise<unknown> {
    const { chat } = this;
    switch (message.type) {
      case "ready":
        return this.greet();
      case "prompt":
        return chat.prompt(message.blocks);
      case "stop":
        return chat.stop();
      case "choose":
      case "submit":
        return chat.questions.answer(message.id, message);
      case "review":
        return chat.questions.review(message.id);
      case "pick":
        await chat.conversation?.choose(message.id);
        return this.reveal();
      case "act": {
        const offered = chat.state.obstacle?.actions.some((action) => action.command === message.command);
        return offered && vscode.commands.executeCommand(message.command);
      }
      case "findFiles":
        return this.post({ type: "files", query: message.query, files: await this.mentions.matching(message.query) });
      case "openFile":
        return openFile(message.path, message.line);
      case "openLink":
        return openLink(message.href);
      case "copy":
        return vscode.env.clipboard.writeText(message.text);
    }
  }
}

/** The policy lets the page load our own script, styles and font. It can fetch nothing else, not even an image. */
function page(webview: vscode.Webview, assets: vscode.Uri): string {
  const url = (name: string) => webview.asWebviewUri(vscode.Uri.joinPath(assets, name));
  const nonce = crypto.randomUUID();
  const policy = [
    "default-src 'none'; base-uri 'none'; form-action 'none'",
    `script-src 'nonce-${nonce}'; style-src ${webview.cspSource}; font-src ${webview.cspSource}`,
  ];
  return `<!DOCTYPE html>
<html lang="en">
  <head>
    <meta charset="utf-8">
    <meta http-equiv="Content-Security-Policy" content="${policy.join("; ")}">
    <link rel="stylesheet" href="${url("webview.css")}">
  </head>
  <body><div id="chat"></div><script nonce="${nonce}" src="${url("webview.js")}"></script></body>
</html>`;
}
