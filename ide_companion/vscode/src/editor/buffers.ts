/** The user's open files: reading them, editing them as one undo step without saving, and saving them. */

import { realpathSync } from "node:fs";
import * as vscode from "vscode";
import { replacements, withLineFeeds } from "./text";

/** VS Code narrows an edit that has no metadata, and in doing so can cut an emoji in half. */
const AS_GIVEN: vscode.WorkspaceEditEntryMetadata = { label: "acp-server", needsConfirmation: false };

export class Buffers {
  /** The version of each document that an agent last read or wrote. */
  private readonly seen = new WeakMap<vscode.TextDocument, number>();

  dirty(): vscode.TextDocument[] {
    return fileDocuments().filter((document) => document.isDirty);
  }

  /** VS Code keeps a document for a while after its tab closes. That one is not open. */
  find(path: string): vscode.TextDocument | undefined {
    const shown = new Set(tabs().flatMap((tab) => uriOf(tab)?.toString() ?? []));
    const open = fileDocuments().filter((document) => document.isDirty || shown.has(document.uri.toString()));
    const real = resolved(path);
    const same = open.filter((document) => resolved(document.uri.fsPath) === real);
    return same.find((document) => document.isDirty) ?? same[0];
  }

  read(document: vscode.TextDocument): string {
    this.seen.set(document, document.version);
    return withLineFeeds(document.getText());
  }

  typedInSinceRead(document: vscode.TextDocument): boolean {
    return document.isDirty && (this.seen.get(document) ?? document.version) !== document.version;
  }

  /** False if a keystroke gets in first: VS Code refuses an edit that was made for an older version. */
  async replace(document: vscode.TextDocument, text: string): Promise<boolean> {
    const version = document.version;
    const ending = document.eol === vscode.EndOfLine.CRLF ? "\r\n" : "\n";
    const changes = replacements(document.getText(), withLineFeeds(text).replaceAll("\n", ending));
    if (!changes.length) return true;
    const edit = new vscode.WorkspaceEdit();
    for (const { start, end, text } of changes) {
      const range = new vscode.Range(document.positionAt(start), document.positionAt(end));
      edit.replace(document.uri, range, text, AS_GIVEN);
    }
    const applied = await vscode.workspace.applyEdit(edit);
    if (applied) this.seen.set(document, version + 1);
    return applied;
  }

  /** As the user would, so format on save applies. False if a keystroke leaves it unsaved again. */
  async save(document: vscode.TextDocument): Promise<boolean> {
    const version = document.version;
    if (!document.isDirty || (await document.save())) return true;
    if (document.version !== version) return false;
    throw new Error("VS Code did not save the file. It may be read-only, or have changed on disk.");
  }
}

export function tabs(): vscode.Tab[] {
  return vscode.window.tabGroups.all.flatMap((group) => group.tabs);
}

export function uriOf({ input }: vscode.Tab): vscode.Uri | undefined {
  if (input instanceof vscode.TabInputText) return input.uri;
  return input instanceof vscode.TabInputTextDiff ? input.modified : undefined;
}

/** The path of a file, or of a new document that has a path but was never saved. */
export function pathOf(uri: vscode.Uri): string | undefined {
  return uri.scheme === "file" || (uri.scheme === "untitled" && uri.path.startsWith("/")) ? uri.fsPath : undefined;
}

export function folders(): string[] {
  return (vscode.workspace.workspaceFolders ?? []).flatMap((folder) => pathOf(folder.uri) ?? []);
}

function fileDocuments(): vscode.TextDocument[] {
  return vscode.workspace.textDocuments.filter((document) => !document.isClosed && pathOf(document.uri));
}

/** One spelling for each file, whatever links or letter case led to it. */
export function resolved(path: string): string {
  try {
    return realpathSync.native(path);
  } catch {
    return vscode.Uri.file(path).fsPath;
  }
}
