/** The only place that wires the parts together. */

import { join } from "node:path";
import * as vscode from "vscode";
import { registerActions } from "./actions/actions";
import { Chat } from "./chat/chat";
import { askAndClose } from "./chat/closing";
import { askForCommand } from "./chat/command";
import { SavedGateway } from "./chat/gateway";
import { showHistory } from "./chat/history";
import { selectionOf } from "./chat/mentions";
import { signIn, signOut } from "./chat/signIn";
import { statusItem } from "./chat/statusItem";
import { ChatStorage } from "./chat/storage";
import { ChatView, VIEW } from "./chat/view";
import { Companion } from "./companion/companion";
import { Alterations } from "./editor/alterations";
import { Buffers } from "./editor/buffers";
import { Proposals } from "./editor/proposals";
import { CardDiffs } from "./review/cardDiffs";
import { Changes } from "./review/changes";
import { Review } from "./review/review";
import type { Decision } from "./shared/messages";

export async function activate(context: vscode.ExtensionContext): Promise<void> {
  const log = vscode.window.createOutputChannel("acp-server", { log: true });
  const buffers = new Buffers();
  const alterations = new Alterations(
    join((context.storageUri ?? context.globalStorageUri).fsPath, "alterations"),
    log,
  );
  const proposals = new Proposals(alterations);
  const companion = new Companion(context, buffers, proposals, log);
  await companion.start();

  const version: string = context.extension.packageJSON.version;
  const storage = new ChatStorage(context.storageUri, log);
  const gateway = new SavedGateway(context);
  const chat = new Chat(
    { version, gateway, buffers, proposals, log, variables: () => companion.variables },
    storage.load(),
  );
  chat.onChange(() => storage.saveSoon(() => chat.saved));

  const changes = new Changes(log);
  const review = new Review(changes, buffers);
  const cardDiffs = new CardDiffs(() => chat.conversations.flatMap(({ transcript }) => transcript.items));
  chat.onChange(() => {
    changes.follow(chat.current.isOpen ? chat.current : undefined);
    chat.current.questions.offerProposal();
  });
  chat.onFilesChanged((conversation) => conversation === chat.current && changes.refreshSoon());
  chat.onSwitch(() => proposals.answers.disturb());
  const view = new ChatView(chat, changes, vscode.Uri.joinPath(context.extensionUri, "dist"));

  const decide = (verdict: Decision) => (uri?: vscode.Uri) => {
    if (!proposals.mayAnswer()) return;
    const { questions } = chat.current;
    // A key in the chat is for the chat's question, though another conversation's proposal may be in front.
    const isForChat = !uri && view.hasFocus && questions.all.length > 0;
    if (!isForChat && (proposals.decide(uri, verdict) || uri)) return;
    if (questions.isProposalInSight) questions.decide(verdict);
    else view.decideOrShow(verdict);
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
    signIn: () => signIn(chat, gateway),
    signOut: () => signOut(chat, gateway),
    locate: askForCommand,
    restart: () => chat.restart(),
    tryAgain: () => chat.tryAgain(),
    showLog: () => log.show(),
    openCardDiff: (id: string) => cardDiffs.open(id),
    ...review.commands,
    ...alterations.commands,
  };

  context.subscriptions.push(
    { dispose: () => storage.flush() }, // while the chat still knows which turns are running
    chat,
    companion,
    proposals,
    alterations,
    changes,
    review,
    cardDiffs,
    log,
    statusItem(chat),
    registerActions(async (prompt) => {
      if (chat.current.turns.busy) void chat.open(); // it has nothing to do with the turn that is running
      await Promise.all([chat.prompt(prompt), view.reveal()]);
    }),
    vscode.window.registerWebviewViewProvider(VIEW, view, { webviewOptions: { retainContextWhenHidden: true } }),
    vscode.workspace.onDidGrantWorkspaceTrust(() => chat.restart()),
    vscode.workspace.onDidChangeConfiguration((change) => {
      if (change.affectsConfiguration("acpServer") && !chat.busy) void chat.restart();
    }),
    ...Object.entries(commands).map(([name, run]) => vscode.commands.registerCommand(`acpServer.${name}`, run)),
  );
}
