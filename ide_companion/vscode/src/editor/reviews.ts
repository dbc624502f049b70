/** Proposed edits in VS Code's diff editor, where the user may alter them before accepting. */

import { randomUUID } from "node:crypto";
import { basename } from "node:path";
import * as vscode from "vscode";
import { tabs, uriOf } from "./buffers";
import { MemoryFiles } from "./memoryFiles";
import { withLineFeeds } from "./text";

const PROPOSAL = "acp-server-proposal";
const ORIGINAL = "acp-server-original";
const TYPING_MILLISECONDS = 3000;

/** `dismissed`: the user closed the tab. */
export type Verdict = "accepted" | "rejected" | "dismissed";

export interface Review {
  show(): Promise<void>;
  /** The proposal with the user's alterations, or undefined if there are none. */
  altered(): string | undefined;
  close(): Promise<void>;
}

export class Reviews implements vscode.Disposable {
  private readonly files = new MemoryFiles();
  private readonly waiting = new Map<string, (verdict: Verdict) => void>();
  private typedAt = 0;
  private readonly listeners = vscode.Disposable.from(
    vscode.workspace.registerFileSystemProvider(PROPOSAL, this.files, { isCaseSensitive: true }),
    vscode.workspace.registerFileSystemProvider(ORIGINAL, this.files, { isCaseSensitive: true, isReadonly: true }),
    vscode.window.tabGroups.onDidChangeTabs(({ closed }) => {
      for (const uri of closed.map(uriOf)) if (uri && !tabsOf(uri).length) this.decide(uri, "dismissed");
    }),
    vscode.window.onDidChangeTextEditorSelection(({ kind, textEditor }) => {
      const inProposal = textEditor.document.uri.scheme === PROPOSAL;
      if (kind === vscode.TextEditorSelectionChangeKind.Keyboard && !inProposal) this.typedAt = Date.now();
    }),
  );

  create(path: string, before: string, after: string, onVerdict: (verdict: Verdict) => void): Review {
    const proposal = vscode.Uri.file(path).with({ scheme: PROPOSAL, query: randomUUID() });
    const original = proposal.with({ scheme: ORIGINAL });
    this.files.writeFile(original, encoded(before, original));
    this.files.writeFile(proposal, encoded(after, proposal));
    this.waiting.set(proposal.toString(), onVerdict);
    let opening: Thenable<unknown> = Promise.resolve();
    return {
      show: async () => {
        // The diff must not cover a file that the user is typing in, or take the keys meant for it.
        const typing = Date.now() - this.typedAt < TYPING_MILLISECONDS;
        const viewColumn = tabsOf(proposal)[0]?.group.viewColumn ?? (typing ? vscode.ViewColumn.Beside : undefined);
        const options = { preview: false, preserveFocus: true, viewColumn };
        const title = `${basename(path)} (proposed)`;
        opening = vscode.commands.executeCommand("vscode.diff", original, proposal, title, options);
        await opening;
      },
      altered: () => {
        const text = documentOf(proposal)?.getText() ?? new TextDecoder().decode(this.files.readFile(proposal));
        return withLineFeeds(text) === withLineFeeds(after) ? undefined : text;
      },
      close: async () => {
        if (!this.waiting.delete(proposal.toString())) return;
        await Promise.allSettled([opening]);
        const document = documentOf(proposal);
        if (document?.isDirty) await document.save(); // to memory, or VS Code would ask whether to save
        await vscode.window.tabGroups.close(tabsOf(proposal), true);
        this.files.delete(proposal);
        this.files.delete(original);
      },
    };
  }

  /** Give the verdict on this proposal, by default the one in front. False if it is none. */
  decide(uri: vscode.Uri | undefined, verdict: Verdict): boolean {
    const front = vscode.window.tabGroups.activeTabGroup.activeTab;
    const onVerdict = this.waiting.get(String(uri ?? (front && uriOf(front))));
    onVerdict?.(verdict);
    return onVerdict !== undefined;
  }

  dispose(): void {
    this.listeners.dispose();
  }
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
