/** A changed file's diff, and the documents that show its sides. The right side is the live file wherever it can be. */

import { basename } from "node:path";
import * as vscode from "vscode";
import { type Buffers, pathOf, tabs } from "../editor/buffers";
import { readFromDisk } from "../editor/disk";
import { DISMISS, inert } from "../editor/messages";
import { withLineFeeds } from "../editor/text";
import type { Changes } from "./changes";
import { type ChangedFile, type PlacedHunk, placeHunks } from "./listing";
import { whatHappened } from "./words";

const BEFORE = "acp-server-before";
/** For what is not a live file: a draft, or what a deletion left. */
export const AFTER = "acp-server-after";
const DRAFT = "draft";

export class Diffs implements vscode.TextDocumentContentProvider, vscode.Disposable {
  private readonly emitter = new vscode.EventEmitter<vscode.Uri>();
  readonly onDidChange = this.emitter.event;
  private readonly listeners: vscode.Disposable;

  constructor(
    private readonly changes: Changes,
    private readonly buffers: Buffers,
  ) {
    this.listeners = vscode.Disposable.from(
      vscode.workspace.registerTextDocumentContentProvider(BEFORE, this),
      vscode.workspace.registerTextDocumentContentProvider(AFTER, this),
      changes.onChange(() => {
        for (const { uri } of vscode.workspace.textDocuments) if (isSide(uri)) this.emitter.fire(uri);
      }),
    );
  }

  /** With no change left, both sides are the file as it is. */
  async provideTextDocumentContent(uri: vscode.Uri): Promise<string> {
    const file = this.fileAt(uri);
    if (!file) return this.buffers.find(uri.fsPath)?.getText() ?? (await readFromDisk(uri.fsPath)) ?? "";
    await this.changes.complete(file);
    return (uri.scheme === BEFORE ? file.oldText : file.newText) ?? "";
  }

  /** The changed file that a document shows, as itself or as a side of its diff. */
  fileAt(uri: vscode.Uri): ChangedFile | undefined {
    return isSide(uri) || pathOf(uri) ? this.changes.find(uri.fsPath, uri.query === DRAFT) : undefined;
  }

  hunksIn(document: vscode.TextDocument): PlacedHunk[] {
    const file = this.fileAt(document.uri);
    if (!file) return [];
    if (document.uri.scheme !== BEFORE) return placeHunks(file, withLineFeeds(document.getText()));
    return file.hunks.map((hunk) => ({ hunk, start: hunk.oldStart - 1, end: hunk.oldStart - 1 + hunk.oldLines }));
  }

  before(file: ChangedFile): vscode.Uri {
    return side(BEFORE, file);
  }

  after(file: ChangedFile): vscode.Uri {
    if (!isLive(file)) return side(AFTER, file);
    return this.buffers.find(file.path)?.uri ?? vscode.Uri.file(file.path);
  }

  /** Show the file with the cursor on a hunk, by default the first. Only a live file can be shown without its diff. */
  async open(file: ChangedFile, { hunk = 0, asDiff = true, preserveFocus = false } = {}): Promise<void> {
    await this.changes.complete(file);
    if (file.newText === null) return this.describe(file);
    const after = this.after(file);
    const line = this.hunksIn(await vscode.workspace.openTextDocument(after)).at(hunk)?.start ?? 0;
    const options = { selection: new vscode.Range(line, 0, line, 0), preview: true, preserveFocus };
    if (!asDiff && isLive(file)) return void (await vscode.window.showTextDocument(after, options));
    const title = `${basename(file.path)} (${file.drafted ? "draft" : "changes"})`;
    await vscode.commands.executeCommand("vscode.diff", this.before(file), after, title, options);
  }

  /** Close the diffs that have no change left, unless VS Code would ask about their unsaved text. */
  async closeFinished(): Promise<void> {
    const finished = tabs().filter(({ input, isDirty, group }) => {
      if (!(input instanceof vscode.TabInputTextDiff) || input.original.scheme !== BEFORE) return false;
      const isOpenToo = group.tabs.some(
        (tab) => tab.input instanceof vscode.TabInputText && String(tab.input.uri) === String(input.modified),
      );
      return !this.fileAt(input.original) && (!isDirty || isOpenToo);
    });
    await vscode.window.tabGroups.close(finished);
  }

  dispose(): void {
    this.listeners.dispose();
  }

  private describe(file: ChangedFile): void {
    const words = `${vscode.workspace.asRelativePath(file.path)}: ${whatHappened(file)} There are no lines to compare.`;
    void vscode.window.showInformationMessage(inert(words), isLive(file) ? "Open" : DISMISS).then((chosen) => {
      if (chosen === "Open") void vscode.commands.executeCommand("vscode.open", vscode.Uri.file(file.path));
    });
  }
}

function isLive(file: ChangedFile): boolean {
  return !file.drafted && file.status !== "deleted";
}

function isSide(uri: vscode.Uri): boolean {
  return uri.scheme === BEFORE || uri.scheme === AFTER;
}

function side(scheme: string, file: ChangedFile): vscode.Uri {
  return vscode.Uri.file(file.path).with({ scheme, query: file.drafted ? DRAFT : "" });
}
