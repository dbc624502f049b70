/** The Changes view: a row for each file, and under it one for each hunk. */

import { basename, dirname } from "node:path";
import * as vscode from "vscode";
import type { Changes } from "./changes";
import { addedBy, type ChangedFile, type Hunk, removedBy } from "./listing";
import { counts, REWRITTEN, tags, whatHappened } from "./words";

const MAX_LABEL_CHARACTERS = 80;

/** A file's whole change, or one hunk of it. */
export interface Change {
  file: ChangedFile;
  hunk?: Hunk;
}

export class ChangesTree implements vscode.TreeDataProvider<Change> {
  readonly onDidChangeTreeData: vscode.Event<void>;

  constructor(private readonly changes: Changes) {
    this.onDidChangeTreeData = changes.onChange;
  }

  async getChildren(parent?: Change): Promise<Change[]> {
    if (!parent) return this.changes.files.map((file) => ({ file }));
    const { file } = parent;
    await this.changes.complete(file);
    return file.hunks.map((hunk) => ({ file, hunk }));
  }

  getTreeItem(change: Change): vscode.TreeItem {
    const { file, hunk } = change;
    return {
      ...(hunk ? hunkRow(file, hunk) : fileRow(file)),
      contextValue: file.drafted ? "drafted" : hunk?.conflict ? "rewritten" : "changed",
      command: { command: "acpServer.openChange", title: "Open the Diff", arguments: [change] },
    };
  }
}

function fileRow(file: ChangedFile): vscode.TreeItem {
  const name = vscode.workspace.asRelativePath(file.path);
  const folder = dirname(name) === "." ? "" : dirname(name);
  const { Collapsed, None } = vscode.TreeItemCollapsibleState;
  const description = [counts(file.added, file.removed), ...tags(file), folder].filter(Boolean).join(" · ");
  return {
    id: `${file.drafted} ${file.status} ${file.path}`,
    label: basename(file.path),
    description,
    tooltip: `${name}\n${whatHappened(file)}`,
    accessibilityInformation: { label: `${basename(file.path)}, ${description}` },
    resourceUri: vscode.Uri.file(file.path),
    iconPath: vscode.ThemeIcon.File,
    collapsibleState: file.hunks.length > 1 || file.omitted ? Collapsed : None,
  };
}

function hunkRow(file: ChangedFile, hunk: Hunk): vscode.TreeItem {
  const added = addedBy(hunk, (file.newText ?? "").split("\n"));
  const removed = removedBy(hunk, (file.oldText ?? "").split("\n"));
  const first = [...added, ...removed].find((line) => line.trim()) ?? "";
  const label = `${hunk.newStart}: ${first.trim().slice(0, MAX_LABEL_CHARACTERS)}`;
  const description = counts(added.length, removed.length);
  return {
    id: `${file.drafted} ${hunk.id}`,
    label,
    description,
    tooltip: hunk.conflict ? REWRITTEN : undefined,
    accessibilityInformation: { label: `Line ${label}, ${description}` },
    iconPath: hunk.conflict ? new vscode.ThemeIcon("warning") : undefined,
  };
}
