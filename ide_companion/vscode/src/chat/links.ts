/** Following a link in the chat. The model may have written it, so it can open a page or a file and nothing else. */

import { resolve } from "node:path";
import * as vscode from "vscode";
import { folders } from "../editor/buffers";

export async function openLink(href: string): Promise<void> {
  const uri = vscode.Uri.parse(href);
  if (["http", "https", "mailto"].includes(uri.scheme)) {
    await vscode.env.openExternal(uri);
  } else if (uri.scheme === "file" && !uri.authority) {
    const path = href.startsWith("file:") ? uri.fsPath : decodeURIComponent(href.replace(/[#?].*/, ""));
    await openFile(resolve(folders()[0] ?? "", path), Number(/^L(\d+)/.exec(uri.fragment)?.[1]));
  }
}

export async function openFile(path: string, line?: number): Promise<void> {
  const uri = vscode.Uri.file(path);
  const isFolder = (await vscode.workspace.fs.stat(uri)).type & vscode.FileType.Directory;
  const selection = line ? new vscode.Range(line - 1, 0, line - 1, 0) : undefined;
  await vscode.commands.executeCommand(isFolder ? "revealInExplorer" : "vscode.open", uri, { selection });
}
