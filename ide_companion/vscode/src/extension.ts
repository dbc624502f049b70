/** The only place that wires the parts together. */

import * as vscode from "vscode";
import { Chat } from "./chat/chat";
import { askAndClose } from "./chat/closing";
import { askForCommand } from "./chat/command";
import { showHistory } from "./chat/history";
import { selectionOf } from "./chat/mentions";
import { signIn } from "./chat/signIn";
import { statusItem } from "./chat/statusItem";
import { ChatStorage } from "./chat/storage";
import { ChatView, VIEW } from "./chat/view";
import { Companion } from "./companion/companion";
import { Buffers } from "./editor/buffers";
import { Reviews } from "./editor/reviews";

export async function activate(context: vscode.ExtensionContext): Promise<void> {
  const log = vscode.window.createOutputChannel("acp-server", { log: true });
  const buffers = new Buffers();
  const reviews = new Reviews();
  const companion = new Companion(context, buffers, reviews, log);
  await companion.start();

  const version: string = context.extension.packageJSON.version;
  const storage = new ChatStorage(context.storageUri, log);
  const chat = new Chat({ version, buffers, reviews, log, variables: () => companion.variables }, storage.load());
  chat.onChange(() => storage.saveSoon(() => chat.saved));
  const view = new ChatView(chat, vscode.Uri.joinPath(context.extensionUri, "dist"));

  const decide = (verdict: "accepted" | "rejected") => (uri?: vscode.Uri) => {
    if (!reviews.decide(uri, verdict) && !uri) chat.current.questions.decide(verdict);
  };
  const commands = {
    open: () => view.reveal(),
    new: () => Promise.all([chat.open(), view.reveal()]),
    attend: () => view.attend(),
    next: () => Promise.all([chat.step(1), view.reveal()]),
    previous: () => Promise.all([chat.step(-1), view.reveal()]),
    close: () => askAndClose(chat, chat.current),
    history: () => showHistory(chat, () => view.reveal()),
    addSelection: () => {
      const editor = vscode.window.activeTextEditor;
      return view.reveal(editor && { type: "attach", attachment: selectionOf(editor) });
    },
    stop: () => chat.current.stop(),
    accept: decide("accepted"),
    reject: decide("rejected"),
    signIn: () => signIn(chat),
    locate: askForCommand,
    restart: () => chat.restart(),
    tryAgain: () => chat.tryAgain(),
    showLog: () => log.show(),
  };

  context.subscriptions.push(
    { dispose: () => storage.flush() }, // while the chat still knows which turns are running
    chat,
    companion,
    reviews,
    log,
    statusItem(chat),
    vscode.window.registerWebviewViewProvider(VIEW, view, { webviewOptions: { retainContextWhenHidden: true } }),
    vscode.workspace.onDidGrantWorkspaceTrust(() => chat.restart()),
    vscode.workspace.onDidChangeConfiguration((change) => {
      if (change.affectsConfiguration("acpServer") && !chat.busy) void chat.restart();
    }),
    ...Object.entries(commands).map(([name, run]) => vscode.commands.registerCommand(`acpServer.${name}`, run)),
  );
}
