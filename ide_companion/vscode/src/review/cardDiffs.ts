/** The diff in a tool's card: a short preview for the page, and the whole of it for the diff editor. */

import { basename } from "node:path";
import type * as acp from "@agentclientprotocol/sdk";
import { structuredPatch } from "diff";
import * as vscode from "vscode";
import { DIFF_MILLISECONDS } from "../editor/text";
import type { DiffBlock, Item } from "../shared/messages";

const SCHEME = "acp-server-edit";
const MAX_PREVIEW_LINES = 60;
const MAX_PREVIEW_COLUMNS = 300;

/** The texts stay on this side, for as long as their card does. */
const wholeDiffs = new WeakMap<DiffBlock, acp.Diff>();

export function diffBlock(diff: acp.Diff, label: string): DiffBlock {
  const { path, oldText, newText } = diff;
  const patch = structuredPatch("", "", oldText ?? "", newText, "", "", { context: 1, timeout: DIFF_MILLISECONDS });
  const hunks = patch?.hunks ?? [];
  const lines = hunks.flatMap((hunk, index) => [...(index ? [" ⋯"] : []), ...hunk.lines.filter((l) => l[0] !== "\\")]);
  const count = (sign: string) => lines.filter((line) => line[0] === sign).length;
  const shown = lines.slice(0, MAX_PREVIEW_LINES);
  const block: DiffBlock = {
    type: "diff",
    id: crypto.randomUUID(),
    path,
    label,
    line: hunks[0]?.newStart ?? 1,
    added: count("+"),
    removed: count("-"),
    preview: shown.map((line) => line.slice(0, MAX_PREVIEW_COLUMNS)),
    moreLines: lines.length - shown.length,
    isCut: !patch || lines.length > shown.length || shown.some((line) => line.length > MAX_PREVIEW_COLUMNS),
  };
  wholeDiffs.set(block, diff);
  return block;
}

/** Opens the whole diffs of the cards among `items`. */
export class CardDiffs implements vscode.Disposable {
  private readonly provider = vscode.workspace.registerTextDocumentContentProvider(SCHEME, {
    provideTextDocumentContent: ({ query }) => {
      const [id = "", side] = query.split(" ");
      return this.find(id)?.[side === "old" ? "oldText" : "newText"] ?? "";
    },
  });

  constructor(private readonly items: () => Item[]) {}

  async open(id: string): Promise<void> {
    const diff = this.find(id);
    if (!diff) return;
    const side = (name: string) => vscode.Uri.file(diff.path).with({ scheme: SCHEME, query: `${id} ${name}` });
    await vscode.commands.executeCommand("vscode.diff", side("old"), side("new"), `${basename(diff.path)} (edit)`);
  }

  dispose(): void {
    this.provider.dispose();
  }

  private find(id: string): acp.Diff | undefined {
    const blocks = this.items().flatMap((item) => (item.type === "card" ? item.blocks : []));
    const block = blocks.filter((block) => block.type === "diff").find((block) => block.id === id);
    return block && wholeDiffs.get(block);
  }
}
