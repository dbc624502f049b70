/** Files that live in memory, so that the diff editor can show and edit text that is nowhere on disk. */

import * as vscode from "vscode";

export class MemoryFiles implements vscode.FileSystemProvider {
  private readonly files = new Map<string, { bytes: Uint8Array; mtime: number }>();
  readonly onDidChangeFile = new vscode.EventEmitter<vscode.FileChangeEvent[]>().event;
  readonly readDirectory = unsupported;
  readonly rename = unsupported;

  watch(): vscode.Disposable {
    return vscode.Disposable.from();
  }

  /** Folders are implied. */
  createDirectory(): void {}

  stat(uri: vscode.Uri): vscode.FileStat {
    const { bytes, mtime } = this.file(uri);
    return { type: vscode.FileType.File, ctime: 0, mtime, size: bytes.length };
  }

  readFile(uri: vscode.Uri): Uint8Array {
    return this.file(uri).bytes;
  }

  writeFile(uri: vscode.Uri, bytes: Uint8Array): void {
    this.files.set(uri.toString(), { bytes, mtime: Date.now() });
  }

  delete(uri: vscode.Uri): void {
    this.files.delete(uri.toString());
  }

  private file(uri: vscode.Uri) {
    const file = this.files.get(uri.toString());
    if (!file) throw vscode.FileSystemError.FileNotFound(uri);
    return file;
  }
}

function unsupported(uri: vscode.Uri): never {
  throw vscode.FileSystemError.NoPermissions(uri);
}
