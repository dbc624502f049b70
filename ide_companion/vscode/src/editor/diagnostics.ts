/** A file's diagnostics, once its language server has had a chance to catch up with the last edit. */

import * as vscode from "vscode";

const SEVERITIES = ["error", "warning", "information", "hint"] as const;
/** Language servers often publish twice: first syntax or an empty list, then the rest. */
const SETTLE_MILLISECONDS = 200;

export class Diagnostics implements vscode.Disposable {
  private readonly outdated = new Set<string>();
  private readonly listeners = vscode.Disposable.from(
    vscode.workspace.onDidChangeTextDocument(({ document, contentChanges }) => {
      if (contentChanges.length) this.outdated.add(document.uri.toString());
    }),
    vscode.workspace.onDidCloseTextDocument((document) => this.outdated.delete(document.uri.toString())),
    vscode.languages.onDidChangeDiagnostics(({ uris }) => {
      for (const uri of uris) this.outdated.delete(uri.toString());
    }),
  );

  async of(uri: vscode.Uri, waitMs: number) {
    if (waitMs && this.outdated.has(uri.toString())) await published(uri, waitMs);
    return vscode.languages.getDiagnostics(uri).map(({ range, severity, message, source }) => ({
      line: range.start.line + 1,
      column: range.start.character + 1,
      severity: SEVERITIES[severity],
      message,
      ...(source ? { source } : {}),
    }));
  }

  dispose(): void {
    this.listeners.dispose();
  }
}

function published(uri: vscode.Uri, waitMs: number): Promise<void> {
  return new Promise((resolve) => {
    const deadline = setTimeout(finish, waitMs);
    let settling: NodeJS.Timeout | undefined;
    const listener = vscode.languages.onDidChangeDiagnostics(({ uris }) => {
      if (!uris.some((changed) => changed.toString() === uri.toString())) return;
      clearTimeout(settling);
      settling = setTimeout(finish, SETTLE_MILLISECONDS);
    });
    function finish() {
      clearTimeout(deadline);
      clearTimeout(settling);
      listener.dispose();
      resolve();
    }
  });
}
