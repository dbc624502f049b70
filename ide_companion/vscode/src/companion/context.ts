/** What the user is looking at, as the parameters of `ide/contextUpdate`. */

import * as vscode from "vscode";
import { tabs, uriOf } from "../editor/buffers";

const MAX_FILES = 10;
const MAX_SELECTION = 16 * 1024;
const DEBOUNCE_MILLISECONDS = 50;

export class Context implements vscode.Disposable {
  private readonly focusedAt = new Map<string, number>();
  /** It stays the active file while the focus is in the chat, a terminal or a proposal. */
  private editor: vscode.TextEditor | undefined;
  private timer: NodeJS.Timeout | undefined;
  private readonly listeners: vscode.Disposable;

  constructor(onChange: () => void) {
    const changed = () => {
      clearTimeout(this.timer);
      this.timer = setTimeout(onChange, DEBOUNCE_MILLISECONDS);
    };
    this.focus(vscode.window.activeTextEditor);
    this.listeners = vscode.Disposable.from(
      vscode.window.onDidChangeActiveTextEditor((editor) => {
        this.focus(editor);
        changed();
      }),
      vscode.window.onDidChangeTextEditorSelection(changed),
      vscode.window.tabGroups.onDidChangeTabs(changed),
      vscode.workspace.onDidGrantWorkspaceTrust(changed),
    );
  }

  current() {
    const paths = new Set(tabs().flatMap((tab) => (uriOf(tab)?.scheme === "file" ? (uriOf(tab)?.fsPath ?? []) : [])));
    const openFiles = [...paths]
      .map((path) => ({ path, timestamp: this.focusedAt.get(path) ?? 0 }))
      .sort((a, b) => b.timestamp - a.timestamp)
      .slice(0, MAX_FILES)
      .map((file) => (file.path === this.editor?.document.uri.fsPath ? { ...file, ...focusOf(this.editor) } : file));
    return { workspaceState: { openFiles, isTrusted: vscode.workspace.isTrusted } };
  }

  dispose(): void {
    clearTimeout(this.timer);
    this.listeners.dispose();
  }

  private focus(editor: vscode.TextEditor | undefined): void {
    if (editor?.document.uri.scheme !== "file") return;
    this.editor = editor;
    this.focusedAt.set(editor.document.uri.fsPath, Date.now());
  }
}

function focusOf({ document, selection }: vscode.TextEditor) {
  const selected = document.getText(selection).slice(0, MAX_SELECTION);
  return {
    isActive: true,
    cursor: { line: selection.active.line + 1, character: selection.active.character + 1 },
    selectedText: selected.replace(/\p{Surrogate}$/u, "") || undefined,
  };
}
