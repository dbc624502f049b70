/** The extension's side of the web view: it sends what has changed, and does what the user asks. */

import * as vscode from "vscode";
import { hint } from "../editor/messages";
import type { Changes } from "../review/changes";
import { messageOf } from "../shared/errors";
import type { Addressed, Decision, Frame, Item, Patch, Prompt, ToView } from "../shared/messages";
import { Attention } from "./attention";
import type { Chat } from "./chat";
import { askAndClose } from "./closing";
import type { Conversation } from "./conversation";
import { FileLinks, openPage } from "./links";
import { Mentions } from "./mentions";
import { WorkspaceFiles } from "./workspaceFiles";

export const VIEW = "acpServer.chat";
const FRAME_MILLISECONDS = 30;

export class ChatView implements vscode.WebviewViewProvider {
  private view: vscode.WebviewView | undefined;
  /** Messages wait here until the page has loaded. */
  private held: ToView[] | undefined = [];
  private sent: { conversation: Conversation; items: Item[]; prompts: Prompt[] } | undefined;
  /** The last frame, without its lists. */
  private outline = "";
  private isPageFocused = false;
  private timer: NodeJS.Timeout | undefined;
  private readonly files = new WorkspaceFiles();
  private readonly mentions = new Mentions(this.files);
  private readonly links = new FileLinks(this.files);
  private readonly attention = new Attention((conversation) => this.show(conversation));

  constructor(
    private readonly chat: Chat,
    private readonly changes: Changes,
    private readonly assets: vscode.Uri,
  ) {
    const drawSoon = () => {
      this.timer ??= setTimeout(() => this.draw(), FRAME_MILLISECONDS);
    };
    chat.onChange(drawSoon);
    changes.onChange(drawSoon);
  }

  get isVisible(): boolean {
    return this.view?.visible === true;
  }

  /** VS Code has no context key for this, so the page says. */
  get hasFocus(): boolean {
    return this.isVisible && this.isPageFocused;
  }

  resolveWebviewView(view: vscode.WebviewView): void {
    this.view = view;
    view.webview.options = { enableScripts: true, enableForms: true, localResourceRoots: [this.assets] };
    view.webview.html = page(view.webview, this.assets);
    view.webview.onDidReceiveMessage((message: Addressed) =>
      this.handle(message).catch((error) => vscode.window.showErrorMessage(messageOf(error))),
    );
    view.onDidChangeVisibility(() => this.draw());
    view.onDidDispose(() => {
      this.view = undefined;
      this.held = [];
    });
    void this.chat.started();
  }

  async reveal(message: ToView = { type: "focus" }): Promise<void> {
    await vscode.commands.executeCommand(`${VIEW}.focus`);
    this.draw(); // so that the message finds the page at the current conversation
    this.post(message);
  }

  async show(conversation: Conversation): Promise<void> {
    if (this.chat.conversations.includes(conversation)) void this.chat.select(conversation);
    await this.reveal();
  }

  /** Show a conversation that needs an answer, or else the current one. */
  attend(): Promise<void> {
    const { waiting, current } = this.chat;
    return waiting[0] && !waiting.includes(current) ? this.show(waiting[0]) : this.reveal();
  }

  /** Answer the oldest approval if the user can see it, or else show it. */
  decideOrShow(decision: Decision): void {
    if (this.isVisible && !this.held) this.post({ type: "answerKey", decision });
    else void this.reveal();
  }

  private post(message: ToView): void {
    if (this.held) this.held.push(message);
    else void this.view?.webview.postMessage(message);
  }

  private draw(): void {
    clearTimeout(this.timer);
    this.timer = undefined;
    const { view, attention } = this;
    const { conversations, current, waiting } = this.chat;
    for (const each of conversations) attention.watch(each, each === current && this.isVisible);
    if (!view || this.held) return;
    const sent = this.sent?.conversation === current ? this.sent : undefined;
    this.sent = { conversation: current, items: [...current.transcript.items], prompts: [...current.turns.prompts] };
    view.title = current.title ?? "Chat";
    view.badge = { value: waiting.length, tooltip: waiting.length ? "Needs your answer" : "" };
    const frame: Frame = {
      type: "state",
      tabs: conversations.map((each) => ({ key: each.key, name: each.name, status: attention.statusOf(each) })),
      current: current.key,
      state: current.state,
      changes: this.changes.summary,
      items: patchOf(sent?.items, this.sent.items),
      prompts: patchOf(sent?.prompts, this.sent.prompts),
      draft: sent ? undefined : current.draft,
      returned: current.turns.returned.splice(0),
    };
    // Each keystroke in the prompt comes here, and must not have a long conversation drawn again.
    const { items, prompts, draft, returned, ...rest } = frame;
    const outline = JSON.stringify([rest, items.length, prompts.length]);
    const hasNews = draft || items.changed.length || prompts.changed.length || returned.length;
    if (hasNews || outline !== this.outline) this.post(frame);
    this.outline = outline;
  }

  private greet(): void {
    const held = this.held ?? [];
    this.held = undefined;
    this.sent = undefined;
    this.draw();
    if (held.length) this.view?.show(); // a page that was still loading could not take the focus
    for (const message of held) this.post(message);
  }

  private async handle(message: Addressed): Promise<unknown> {
    const { chat } = this;
    if (message.type === "ready") return this.greet();
    if (message.type === "focused") this.isPageFocused = message.hasFocus;
    const conversation = chat.conversations.find(({ key }) => key === message.conversation);
    if (!conversation) return undefined;
    switch (message.type) {
      case "select":
        return chat.select(conversation);
      case "close":
        return askAndClose(chat, conversation);
      case "draft":
        return conversation.edit(message.draft);
      case "prompt":
        return chat.prompt(message.blocks, conversation);
      case "retry":
        return conversation.turns.retry();
      case "signIn":
        return vscode.commands.executeCommand("acpServer.signIn");
      case "stop":
        return conversation.stop();
      case "choose":
      case "submit":
        return conversation.questions.answer(message.id, message);
      case "answerKey":
        if (message.wasInSight) return conversation.questions.decide(message.decision, message.id);
        return hint("Not answered, since the question was out of sight. Read it, and answer again.");
      case "typing":
        return conversation.questions.noteTyping(message.id, message.text);
      case "review":
        return conversation.questions.review(message.id);
      case "reviewChanges":
        return vscode.commands.executeCommand("acpServer.review");
      case "openDiff":
        return vscode.commands.executeCommand("acpServer.openCardDiff", message.id);
      case "pick":
        await conversation.choose(message.id);
        return this.reveal();
      case "act": {
        const offered = conversation.obstacle?.actions.some((action) => action.command === message.command);
        return offered && vscode.commands.executeCommand(message.command);
      }
      case "findFiles":
        return this.post({ type: "files", query: message.query, files: await this.mentions.matching(message.query) });
      case "lookUp": {
        const files = await this.links.find(message.path, conversation.worktree);
        return this.post({ ...message, type: "lookedUp", found: files.length > 0 });
      }
      case "openFile":
        return this.links.open(message, conversation.worktree);
      case "openLink":
        return openPage(message.href);
      case "copy":
        return vscode.env.clipboard.writeText(message.text);
    }
  }
}

function patchOf<T>(old: T[] | undefined, now: T[]): Patch<T> {
  return { length: now.length, changed: [...now.entries()].filter(([place, each]) => each !== old?.[place]) };
}

/** The policy lets the page load our own script, styles and font, and show an image's bytes. It fetches nothing else. */
function page(webview: vscode.Webview, assets: vscode.Uri): string {
  const url = (name: string) => webview.asWebviewUri(vscode.Uri.joinPath(assets, name));
  const nonce = crypto.randomUUID();
  const policy = [
    "default-src 'none'; base-uri 'none'; form-action 'none'; img-src data:",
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
