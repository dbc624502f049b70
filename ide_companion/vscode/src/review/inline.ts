/** The changes in the editor itself: coloured lines, the removed ones on hover, and Keep and Undo above each hunk. */

import * as vscode from "vscode";
import { pathOf } from "../editor/buffers";
import type { Changes } from "./changes";
import { AFTER, type Diffs } from "./diffs";
import { type ChangedFile, type Hunk, type PlacedHunk, removedBy } from "./listing";
import { plural, REWRITTEN, verbs } from "./words";

const MAX_HOVER_LINES = 40;

export class InlineChanges implements vscode.CodeLensProvider, vscode.Disposable {
  readonly onDidChangeCodeLenses: vscode.Event<void>;
  private readonly added = lineStyle("added", {
    backgroundColor: new vscode.ThemeColor("diffEditor.insertedLineBackground"),
    // Only a high-contrast theme has this colour, and it has no background.
    borderColor: new vscode.ThemeColor("diffEditor.insertedTextBorder"),
    borderStyle: "dashed",
    borderWidth: "1px",
  });
  private readonly removedAbove = lineStyle("deleted", {
    borderColor: new vscode.ThemeColor("editorGutter.deletedBackground"),
    borderStyle: "solid",
    borderWidth: "1px 0 0 0",
  });
  private readonly listeners: vscode.Disposable;

  constructor(
    changes: Changes,
    private readonly diffs: Diffs,
  ) {
    this.onDidChangeCodeLenses = changes.onChange;
    // Between listings, VS Code moves the colours along with the text.
    this.listeners = vscode.Disposable.from(
      this.added,
      this.removedAbove,
      changes.onChange(() => this.decorate()),
      vscode.window.onDidChangeVisibleTextEditors(() => this.decorate()),
      vscode.languages.registerCodeLensProvider([{ scheme: "file" }, { scheme: AFTER }], this),
    );
  }

  provideCodeLenses(document: vscode.TextDocument): vscode.CodeLens[] {
    const file = this.diffs.fileAt(document.uri);
    if (!file) return [];
    const oldLines = (file.oldText ?? "").split("\n");
    return this.diffs.hunksIn(document).flatMap(({ hunk, start }) => {
      const place = new vscode.Range(start, 0, start, 0);
      const commands = answers(file, hunk);
      const removed = removedBy(hunk, oldLines).length;
      if (removed && !file.drafted) {
        const lines = new vscode.Range(hunk.oldStart - 1, 0, hunk.oldStart - 1 + removed, 0);
        commands.push({
          title: `Show ${plural(removed, "removed line")}`,
          command: "editor.action.peekLocations",
          arguments: [document.uri, place.start, [new vscode.Location(this.diffs.before(file), lines)], "peek"],
        });
      }
      return commands.map((command) => new vscode.CodeLens(place, command));
    });
  }

  dispose(): void {
    this.listeners.dispose();
  }

  private decorate(): void {
    for (const editor of vscode.window.visibleTextEditors) {
      const { document } = editor;
      if (!pathOf(document.uri)) continue;
      // A side of a diff has no column, and has colours of its own.
      const hunks = editor.viewColumn ? this.diffs.hunksIn(document) : [];
      const oldLines = (this.diffs.fileAt(document.uri)?.oldText ?? "").split("\n");
      editor.setDecorations(
        this.added,
        hunks.flatMap(({ start, end }) => (end > start ? new vscode.Range(start, 0, end - 1, 0) : [])),
      );
      editor.setDecorations(
        this.removedAbove,
        hunks.flatMap((placed) => removal(document, placed, removedBy(placed.hunk, oldLines))),
      );
    }
  }
}

function answers(file: ChangedFile, hunk: Hunk): vscode.Command[] {
  const { keep, undo } = verbs(file);
  const change = [{ file, hunk }];
  return [
    { title: `$(check) ${keep}`, command: "acpServer.keep", arguments: change },
    hunk.conflict
      ? { title: REWRITTEN, command: "" }
      : { title: `$(discard) ${undo}`, command: "acpServer.undo", arguments: change },
  ];
}

function removal(document: vscode.TextDocument, { start }: PlacedHunk, lines: string[]): vscode.DecorationOptions[] {
  if (!lines.length) return [];
  const shown = lines.slice(0, MAX_HOVER_LINES).join("\n");
  const hoverMessage = new vscode.MarkdownString("The agent removed:").appendCodeblock(shown, document.languageId);
  if (lines.length > MAX_HOVER_LINES) hoverMessage.appendText(`and ${lines.length - MAX_HOVER_LINES} more lines`);
  return [{ range: document.lineAt(Math.min(start, document.lineCount - 1)).range, hoverMessage }];
}

function lineStyle(kind: "added" | "deleted", look: vscode.DecorationRenderOptions): vscode.TextEditorDecorationType {
  return vscode.window.createTextEditorDecorationType({
    ...look,
    isWholeLine: true,
    rangeBehavior: vscode.DecorationRangeBehavior.ClosedClosed,
    overviewRulerColor: new vscode.ThemeColor(`editorOverviewRuler.${kind}Foreground`),
    overviewRulerLane: vscode.OverviewRulerLane.Left,
  });
}
