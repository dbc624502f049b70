/** Files and selections, as attachments to a prompt. */

import { basename } from "node:path";
import * as vscode from "vscode";
import { pathOf, tabs, uriOf } from "../editor/buffers";
import type { Attachment } from "../shared/messages";
import type { WorkspaceFiles } from "./workspaceFiles";

const MAX_OFFERED = 30;

export class Mentions {
  private readonly links = new WeakMap<vscode.Uri[], Attachment[]>();

  constructor(private readonly files: WorkspaceFiles) {}

  /** Matches in a file's name come before matches in its folders, and open files before others. */
  async matching(query: string): Promise<Attachment[]> {
    const listing = await this.files.all();
    const listed = this.links.get(listing) ?? listing.map(link);
    this.links.set(listing, listed);
    const open = tabs().flatMap((tab) => uriOf(tab) ?? []);
    const files = [...open.filter(pathOf).map(link), ...listed];
    return [...new Map(files.map((file) => [file.label, file])).values()]
      .map((file) => ({ file, rank: rank(file.label.toLowerCase(), query.toLowerCase()) }))
      .filter(({ rank }) => rank >= 0)
      .sort((a, b) => a.rank - b.rank)
      .slice(0, MAX_OFFERED)
      .map(({ file }) => file);
  }
}

/** The selected text, or the whole file if nothing is selected. */
export function selectionOf({
  document,
  selection,
}: {
  document: vscode.TextDocument;
  selection: vscode.Range;
}): Attachment {
  if (selection.isEmpty && pathOf(document.uri)) return link(document.uri);
  const first = selection.start.line + 1;
  const last = Math.max(first, selection.end.line + (selection.end.character ? 1 : 0));
  const text = document.getText(selection.isEmpty ? undefined : selection);
  return {
    label: `${basename(document.fileName)}:${first === last ? first : `${first}-${last}`}`,
    block: { type: "resource", resource: { uri: `${document.uri}#L${first}:${last}`, text } },
  };
}

function link(uri: vscode.Uri): Attachment {
  const file = vscode.Uri.file(uri.fsPath);
  const label = vscode.workspace.asRelativePath(file);
  return { label, block: { type: "resource_link", uri: file.toString(), name: label } };
}

function rank(path: string, query: string): number {
  const name = basename(path);
  return [name.startsWith(query), name.includes(query), path.includes(query), hasInOrder(path, query)].indexOf(true);
}

function hasInOrder(text: string, letters: string): boolean {
  let from = 0;
  for (const letter of letters) {
    from = text.indexOf(letter, from) + 1;
    if (!from) return false;
  }
  return true;
}
