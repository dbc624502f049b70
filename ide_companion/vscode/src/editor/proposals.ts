/** Proposed edits in VS Code's diff editor, where the user may alter them before accepting. */

import { randomUUID } from "node:crypto";
import { basename } from "node:path";
import * as vscode from "vscode";
import type { Alteration, Alterations } from "./alterations";
import { tabs, uriOf } from "./buffers";
import { MemoryFiles } from "./memoryFiles";
import { hint } from "./messages";
import { RepeatGuard } from "./repeatGuard";
import { withLineFeeds } from "./text";

const PROPOSAL = "acp-server-proposal";
const ORIGINAL = "acp-server-original";
/** Longer than a double click, and than the wait before a held key repeats. */
const QUIET_MILLISECONDS = 800;

/** `dismissed`: the user closed the tab. */
export type Verdict = "accepted" | "rejected" | "dismissed";

export interface ProposedEdit {
  path: string;
  before: string;
  after: string;
  onVerdict(verdict: Verdict): void;
  /** It has come to have an alteration, or has ceased to. */
  onAltered?(isAltered: boolean): void;
}

export class Proposals implements vscode.Disposable {
  /** For the keys and title buttons that answer a proposal or any other approval. */
  readonly answers = new RepeatGuard(QUIET_MILLISECONDS);
  private readonly files = new MemoryFiles();
  private readonly open = new Map<string, Proposal>();
  private readonly listeners = vscode.Disposable.from(
    vscode.workspace.registerFileSystemProvider(PROPOSAL, this.files, { isCaseSensitive: true }),
    vscode.workspace.registerFileSystemProvider(ORIGINAL, this.files, { isCaseSensitive: true, isReadonly: true }),
    vscode.window.tabGroups.onDidChangeTabs(({ opened, closed }) => {
      if ([...opened, ...closed].some((tab) => uriOf(tab)?.scheme === PROPOSAL)) this.answers.disturb();
      for (const uri of closed.map(uriOf)) if (uri && !tabsOf(uri).length) this.open.get(String(uri))?.dismissed();
      if (opened.length) this.closeLeftovers();
    }),
    // A change that leaves the document clean, and is no Undo or Redo, is VS Code's revert as the tab closes.
    vscode.workspace.onDidChangeTextDocument(({ document, reason }) => {
      if (document.isDirty || reason) this.open.get(String(document.uri))?.record();
    }),
  );

  constructor(private readonly alterations: Alterations) {
    this.closeLeftovers();
  }

  create(edit: ProposedEdit): Proposal {
    const proposal = new Proposal(edit, this.files, this.alterations, (uri) => this.open.delete(String(uri)));
    this.open.set(String(proposal.uri), proposal);
    return proposal;
  }

  /** Whether a key or a title button may answer now. If not, the status bar says why. */
  mayAnswer(): boolean {
    if (this.answers.allows()) return true;
    hint("Not answered, since the question had only just appeared. Read it, and answer again.");
    return false;
  }

  /** Give the verdict on this proposal, by default the one in front. False if it is none. */
  decide(uri: vscode.Uri | undefined, verdict: Verdict): boolean {
    const front = vscode.window.tabGroups.activeTabGroup.activeTab;
    const proposal = this.open.get(String(uri ?? (front && uriOf(front))));
    proposal?.edit.onVerdict(verdict);
    return proposal !== undefined;
  }

  dispose(): void {
    this.listeners.dispose();
  }

  /** VS Code brings tabs back after a reload, though their questions are gone. */
  private closeLeftovers(): void {
    for (const uri of tabs().map(uriOf)) {
      if (uri?.scheme === PROPOSAL && !this.open.has(String(uri))) void closeTabs(uri);
    }
  }
}

export class Proposal {
  readonly uri: vscode.Uri;
  private readonly original: vscode.Uri;
  private alteration: Alteration | undefined;
  private opening: Thenable<unknown> = Promise.resolve();

  constructor(
    readonly edit: ProposedEdit,
    private readonly files: MemoryFiles,
    private readonly alterations: Alterations,
    private readonly release: (uri: vscode.Uri) => boolean,
  ) {
    this.uri = vscode.Uri.file(edit.path).with({ scheme: PROPOSAL, query: randomUUID() });
    this.original = this.uri.with({ scheme: ORIGINAL });
    files.writeFile(this.original, encoded(edit.before, this.original));
    files.writeFile(this.uri, encoded(edit.after, this.uri));
  }

  get isInSight(): boolean {
    return tabsOf(this.uri).some((tab) => tab.isActive);
  }

  /** Open it unasked. It never covers the editor that the user is in, nor takes the keys meant for it. */
  async offer(): Promise<void> {
    const isEmpty = !vscode.window.tabGroups.activeTabGroup.activeTab;
    await this.show(isEmpty ? vscode.ViewColumn.Active : vscode.ViewColumn.Beside, true);
  }

  /** Open it because the user has asked. */
  async reveal(): Promise<void> {
    await this.show(tabsOf(this.uri)[0]?.group.viewColumn ?? vscode.ViewColumn.Active, false);
  }

  /** The proposal with the user's alterations, or undefined if there are none. */
  altered(): string | undefined {
    const document = tabsOf(this.uri).length ? documentOf(this.uri) : undefined;
    const text = document?.getText() ?? new TextDecoder().decode(this.files.readFile(this.uri));
    return withLineFeeds(text) === withLineFeeds(this.edit.after) ? undefined : text;
  }

  record(): void {
    const [text, old] = [this.altered(), this.alteration];
    if (text === old?.text) return;
    const id = old?.id ?? randomUUID();
    this.alteration = text === undefined ? undefined : { id, path: this.edit.path, text, time: Date.now() };
    if (this.alteration) this.alterations.save(this.alteration);
    else this.alterations.forget(id);
    if (!old || !this.alteration) this.edit.onAltered?.(text !== undefined);
  }

  /** What the user saved stays in the proposal. What they did not leaves it, but is kept. */
  dismissed(): void {
    if (this.alteration && this.alteration.text !== this.altered()) {
      this.alterations.keep(this.alteration);
      this.alteration = undefined;
      this.record();
      this.edit.onAltered?.(this.alteration !== undefined);
    }
    this.edit.onVerdict("dismissed");
  }

  /** An alteration is kept unless `isWritten` comes true. */
  async close(isWritten: () => Promise<boolean> = async () => false): Promise<void> {
    if (!this.release(this.uri)) return;
    const { alteration, alterations } = this;
    if (alteration) {
      void isWritten().then((written) => (written ? alterations.forget(alteration.id) : alterations.keep(alteration)));
    }
    await Promise.allSettled([this.opening]);
    await closeTabs(this.uri);
    this.files.delete(this.uri);
    this.files.delete(this.original);
  }

  private async show(viewColumn: vscode.ViewColumn, preserveFocus: boolean): Promise<void> {
    const title = `${basename(this.edit.path)} (proposed)`;
    const options = { preview: false, preserveFocus, viewColumn };
    this.opening = vscode.commands.executeCommand("vscode.diff", this.original, this.uri, title, options);
    await this.opening;
  }
}

/** A second save would cancel the first, so those who ask meanwhile share one closing. */
const closings = new Map<string, Promise<void>>();

function closeTabs(uri: vscode.Uri): Promise<void> {
  const closing = closings.get(String(uri)) ?? saveAndClose(uri).finally(() => closings.delete(String(uri)));
  closings.set(String(uri), closing);
  return closing;
}

/** It is saved to memory, or VS Code would ask. A tab from before a reload may have no document to open. */
async function saveAndClose(uri: vscode.Uri): Promise<void> {
  if (!tabsOf(uri).length) return;
  const document = await vscode.workspace.openTextDocument(uri).then(undefined, () => undefined);
  if (document?.isDirty || tabsOf(uri).some((tab) => tab.isDirty)) await document?.save();
  await vscode.window.tabGroups.close(tabsOf(uri)); // VS Code moves the focus only if the tab had it
}

/** Where the user's settings could make VS Code read it as anything but UTF-8, a BOM overrules them. */
function encoded(text: string, uri: vscode.Uri): Uint8Array {
  const files = vscode.workspace.getConfiguration("files", uri);
  const setByLanguage = files.inspect("encoding")?.languageIds?.length;
  const plain = files.get("encoding") === "utf8" && !files.get("autoGuessEncoding") && !setByLanguage;
  return Buffer.from(plain ? text : `\uFEFF${text}`);
}

function tabsOf(uri: vscode.Uri): vscode.Tab[] {
  return tabs().filter((tab) => uriOf(tab)?.toString() === uri.toString());
}

function documentOf(uri: vscode.Uri): vscode.TextDocument | undefined {
  return vscode.workspace.textDocuments.find((document) => document.uri.toString() === uri.toString());
}
