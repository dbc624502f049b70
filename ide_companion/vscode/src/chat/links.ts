/** Following a link in the chat. The model may have written it, so it can open a page or a file and nothing else. */

import { stat } from "node:fs/promises";
import { homedir } from "node:os";
import { isAbsolute, resolve } from "node:path";
import * as vscode from "vscode";
import { folders } from "../editor/buffers";
import type { Place } from "../shared/references";
import type { WorkspaceFiles } from "./workspaceFiles";

export async function openPage(href: string): Promise<void> {
  const uri = vscode.Uri.parse(href);
  if (["http", "https", "mailto"].includes(uri.scheme)) await vscode.env.openExternal(uri);
}

export class FileLinks {
  constructor(private readonly files: WorkspaceFiles) {}

  /** The files that a path may mean: the one at that path, or else each whose path ends with it. */
  async find(written: string, worktree?: string): Promise<vscode.Uri[]> {
    const path = written.replaceAll("\\", "/").replace(/^~(?=\/)/, homedir);
    for (const folder of worktree ? [worktree, ...folders()] : folders()) {
      const whole = resolve(folder, path);
      if (await stat(whole).catch(() => false)) return [vscode.Uri.file(whole)];
    }
    if (isAbsolute(path)) return [];
    const ending = `/${path.replace(/^\.\//, "")}`;
    return (await this.files.all()).filter((uri) => uri.path.endsWith(ending));
  }

  async open(place: Place, worktree?: string): Promise<void> {
    const found = await this.find(place.path, worktree);
    if (!found.length) {
      const name = vscode.workspace.asRelativePath(place.path).replaceAll("](", "] ("); // or it could be a link
      return void vscode.window.showInformationMessage(`There is no file ${name}.`);
    }
    const uri = found.length > 1 ? await choose(found, place.path) : found[0];
    if (!uri) return;
    const isFolder = (await stat(uri.fsPath)).isDirectory();
    const options = { selection: rangeOf(place) };
    await vscode.commands.executeCommand(isFolder ? "revealInExplorer" : "vscode.open", uri, options);
  }
}

async function choose(uris: vscode.Uri[], written: string): Promise<vscode.Uri | undefined> {
  const items = uris.map((uri) => ({ label: vscode.workspace.asRelativePath(uri), uri }));
  items.sort((a, b) => a.label.localeCompare(b.label));
  return (await vscode.window.showQuickPick(items, { placeHolder: `Which ${written}?` }))?.uri;
}

function rangeOf({ line, column, lastLine }: Place): vscode.Range | undefined {
  if (!line) return undefined;
  const start = new vscode.Position(line - 1, (column || 1) - 1);
  return new vscode.Range(start, lastLine && lastLine > line ? new vscode.Position(lastLine - 1, 2 ** 30) : start);
}
