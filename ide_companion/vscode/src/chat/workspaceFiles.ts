/** The workspace's files. Listing them is slow in a large one, so a listing is used for a while. */

import * as vscode from "vscode";

const MAX_FILES = 50_000;
const FRESH_MILLISECONDS = 10_000;
const SKIPPED = "**/{.git,.venv,node_modules,__pycache__,.*_cache,.gemini/worktrees}/**";

export class WorkspaceFiles {
  private listing: Thenable<vscode.Uri[]> = Promise.resolve([]);
  private listedAt = 0;

  all(): Thenable<vscode.Uri[]> {
    if (Date.now() - this.listedAt > FRESH_MILLISECONDS) {
      this.listedAt = Date.now();
      this.listing = vscode.workspace.findFiles("**", SKIPPED, MAX_FILES);
    }
    return this.listing;
  }
}
