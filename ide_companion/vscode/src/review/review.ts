/** Reviewing the conversation's changes: the commands, and what they can act on at the moment. */

import * as vscode from "vscode";
import { type Buffers, uriOf } from "../editor/buffers";
import { DISMISS, hint, inert } from "../editor/messages";
import { RepeatGuard } from "../editor/repeatGuard";
import type { Changes } from "./changes";
import { Diffs } from "./diffs";
import { InlineChanges } from "./inline";
import { goToChange, isDiffInFront } from "./navigation";
import { type Change, ChangesTree } from "./tree";
import { complaint, counts, plural } from "./words";

const VIEW = "acpServer.changes";
const DOUBLE_CLICK_MILLISECONDS = 500;
const HELD_KEY_MILLISECONDS = 800;

type Verb = "keep" | "undo";

export class Review implements vscode.Disposable {
  private readonly diffs: Diffs;
  private readonly view: vscode.TreeView<Change>;
  /** An answered row leaves, and the next takes its place under the pointer. */
  private readonly clicks = new RepeatGuard(DOUBLE_CLICK_MILLISECONDS);
  /** Set when the cursor was moved to a change unasked, which the same key press must not answer too. */
  private arrival: RepeatGuard | undefined;
  private readonly answering = new Set<string>();
  /** The view takes room from the chat, so it shows only from when it is asked for until nothing is left. */
  private isShown = false;
  private readonly parts: vscode.Disposable;

  constructor(
    private readonly changes: Changes,
    buffers: Buffers,
  ) {
    this.diffs = new Diffs(changes, buffers);
    this.view = vscode.window.createTreeView(VIEW, { treeDataProvider: new ChangesTree(changes) });
    this.parts = vscode.Disposable.from(
      this.diffs,
      this.view,
      new InlineChanges(changes, this.diffs),
      changes.onChange(() => this.update()),
      vscode.workspace.onDidOpenTextDocument(() => changes.files.length && this.update()),
    );
  }

  get commands() {
    const one = (verb: Verb) => (target?: Change | vscode.Uri) => this.answerOne(verb, target);
    return {
      review: () => this.show(),
      openChange: ({ file, hunk }: Change) =>
        this.diffs.open(file, { hunk: hunk && file.hunks.indexOf(hunk), preserveFocus: true }),
      nextChange: () => goToChange(this.changes, this.diffs, 1),
      previousChange: () => goToChange(this.changes, this.diffs, -1),
      keepAtCursor: () => this.answerAtCursor("keep"),
      undoAtCursor: () => this.answerAtCursor("undo"),
      keep: one("keep"),
      undo: one("undo"),
      apply: one("keep"),
      discard: one("undo"),
      keepFile: one("keep"),
      undoFile: one("undo"),
      applyFile: one("keep"),
      discardFile: one("undo"),
      keepAll: () => this.answerAll("keep", false),
      undoAll: () => this.answerAll("undo", false),
      applyAll: () => this.answerAll("keep", true),
      discardAll: () => this.answerAll("undo", true),
    };
  }

  dispose(): void {
    this.parts.dispose();
  }

  private async show(): Promise<void> {
    await this.changes.refresh();
    if (!this.changes.files.length) return hint("This conversation has no changes to review.");
    this.isShown = true;
    await this.update();
    this.clicks.disturb(); // the rows come where the chat's Review button was
    await vscode.commands.executeCommand(`${VIEW}.focus`);
    this.clicks.disturb();
    const first = this.changes.files.find((file) => file.hunks.length);
    if (first) await this.diffs.open(first, { preserveFocus: true });
  }

  /** A row or a lens names its change. A title bar names its file, and the palette means the file in front. */
  private async answerOne(verb: Verb, target?: Change | vscode.Uri): Promise<void> {
    if (!this.clicks.allows()) return hint("That was taken for a double click. Pause, and click again.");
    if (target && "file" in target) return this.answer(verb, [(target.hunk ?? target.file).id]);
    const uri = target ?? inFront();
    const file = uri && this.diffs.fileAt(uri);
    if (file) await this.answer(verb, [file.id]);
  }

  private async answerAtCursor(verb: Verb): Promise<void> {
    const editor = vscode.window.activeTextEditor;
    const { line = 0 } = editor?.selection.active ?? {};
    const hunks = editor ? this.diffs.hunksIn(editor.document) : [];
    const placed = hunks.find(({ start, end }) => start === line || (start < line && line < end));
    if (!editor || !placed) return hint("There is no change at the cursor.");
    if (this.arrival && !this.arrival.allows()) return hint("That was taken for a held key. Pause, and press again.");
    this.arrival = undefined;
    const wasDiff = isDiffInFront();
    await this.answer(verb, [placed.hunk.id]);
    if (wasDiff && !this.diffs.fileAt(editor.document.uri)) await this.goOn();
  }

  /** The next file takes the place of a diff that the keys have finished. */
  private async goOn(): Promise<void> {
    this.arrival = new RepeatGuard(HELD_KEY_MILLISECONDS);
    const next = this.changes.files.find((file) => file.hunks.length || file.omitted);
    this.arrival.disturb();
    if (next) await this.diffs.open(next);
    this.arrival?.disturb();
  }

  private async answerAll(verb: Verb, drafted: boolean): Promise<void> {
    const ids = this.changes.files.filter((file) => file.drafted === drafted).map((file) => file.id);
    if (!ids.length || !this.clicks.allows()) return;
    if (verb === "undo") {
      const action = drafted ? "Discard" : "Undo";
      const question = `${action} the ${drafted ? "draft's" : "agent's"} changes to ${plural(ids.length, "file")}?`;
      const detail = "Your own typing stays, and /rewind undo brings the changes back.";
      if (!(await vscode.window.showWarningMessage(question, { modal: true, detail }, action))) return;
    }
    await this.answer(verb, ids);
  }

  private async answer(verb: Verb, ids: string[]): Promise<void> {
    if (ids.some((id) => this.answering.has(id))) return; // a held key
    for (const id of ids) this.answering.add(id);
    const answered = await vscode.window.withProgress({ location: vscode.ProgressLocation.Window }, () =>
      this.changes.answer(verb, ids).finally(() => {
        for (const id of ids) this.answering.delete(id);
      }),
    );
    const words = answered && complaint(answered);
    if (words) void vscode.window.showWarningMessage(inert(words), DISMISS);
    await this.diffs.closeFinished();
  }

  private async update(): Promise<void> {
    const { files, summary } = this.changes;
    // A title bar has buttons if its document is in one of these lists.
    const open = vscode.workspace.textDocuments.map((document) => document.uri);
    const showing = (drafted: boolean) => open.filter((uri) => this.diffs.fileAt(uri)?.drafted === drafted);
    this.isShown &&= files.length > 0;
    this.view.description = summary && `${plural(summary.files, "file")} ${counts(summary.added, summary.removed)}`;
    const context = {
      reviewing: this.isShown,
      hasChanges: files.some((file) => !file.drafted),
      hasDraft: files.some((file) => file.drafted),
      changedFiles: showing(false),
      draftedFiles: showing(true),
    };
    await Promise.all(
      Object.entries(context).map(([key, value]) =>
        vscode.commands.executeCommand("setContext", `acpServer.${key}`, value),
      ),
    );
  }
}

function inFront(): vscode.Uri | undefined {
  const tab = vscode.window.tabGroups.activeTabGroup.activeTab;
  return vscode.window.activeTextEditor?.document.uri ?? (tab && uriOf(tab));
}
