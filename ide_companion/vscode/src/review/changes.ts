/** The current conversation's changed files. The server works them out; this keeps its list up to date. */

import * as vscode from "vscode";
import { pathOf, resolved } from "../editor/buffers";
import { messageOf } from "../shared/errors";
import type { ChangesSummary } from "../shared/messages";
import type { ChangedFile } from "./listing";
import { verbFor } from "./words";

/** A burst of typing or of edits costs one listing. */
const PAUSE_MILLISECONDS = 300;

export interface ChangesSource {
  request<Result>(method: string, params: object): Promise<Result>;
}

export interface Answered {
  outcome: "done" | "stale" | "conflict" | "busy";
  message: string;
}

export class Changes implements vscode.Disposable {
  files: ChangedFile[] = [];
  private readonly emitter = new vscode.EventEmitter<void>();
  readonly onChange = this.emitter.event;
  private source: ChangesSource | undefined;
  /** Every path that was ever listed, since Redo brings back a change that Undo took off the list. */
  private readonly watched = new Set<string>();
  private pause: NodeJS.Timeout | undefined;
  private listing = Promise.resolve();
  private isQueued = false;
  private readonly listeners: vscode.Disposable;

  constructor(private readonly log: vscode.LogOutputChannel) {
    // The server does not announce what the user does to a file.
    const touched = (uri: vscode.Uri) => {
      const path = this.watched.size && pathOf(uri);
      if (path && this.watched.has(resolved(path))) this.refreshSoon();
    };
    const disk = vscode.workspace.createFileSystemWatcher("**");
    this.listeners = vscode.Disposable.from(
      disk,
      ...[disk.onDidChange, disk.onDidCreate, disk.onDidDelete].map((event) => event(touched)),
      vscode.workspace.onDidChangeTextDocument(
        (change) => change.contentChanges.length && touched(change.document.uri),
      ),
      vscode.workspace.onDidOpenTextDocument((document) => touched(document.uri)),
      vscode.workspace.onDidCloseTextDocument((document) => touched(document.uri)),
    );
  }

  get summary(): ChangesSummary | undefined {
    const { files } = this;
    if (!files.length) return undefined;
    return {
      files: new Set(files.map((file) => file.path)).size,
      added: files.reduce((sum, file) => sum + file.added, 0),
      removed: files.reduce((sum, file) => sum + file.removed, 0),
      verb: verbFor(files),
    };
  }

  /** Show the changes of this conversation, whose session is open. */
  follow(source: ChangesSource | undefined): void {
    if (source === this.source) return;
    this.source = source;
    this.watched.clear();
    this.show([]);
    void this.refresh();
  }

  find(path: string, drafted: boolean): ChangedFile | undefined {
    const real = resolved(path);
    return this.files.find((file) => file.drafted === drafted && (file.path === path || file.path === real));
  }

  /** Listings run one at a time, and those who ask meanwhile share the next. */
  refresh(): Promise<void> {
    clearTimeout(this.pause);
    if (this.isQueued) return this.listing;
    this.isQueued = true;
    this.listing = this.listing.then(async () => {
      this.isQueued = false;
      await this.list().catch((error) => this.log.warn(`The changes could not be listed: ${messageOf(error)}`));
    });
    return this.listing;
  }

  /** A long list leaves out some files' texts and hunks. */
  async complete(file: ChangedFile): Promise<void> {
    if (!file.omitted) return;
    const [whole] = await this.ask({ ids: [file.id] });
    Object.assign(file, whole);
  }

  /** Keep or undo these files and hunks. */
  async answer(verb: "keep" | "undo", ids: string[]): Promise<Answered | undefined> {
    try {
      return await this.source?.request<Answered>(`_acp-server/changes/${verb}`, { ids });
    } finally {
      await this.refresh();
    }
  }

  dispose(): void {
    clearTimeout(this.pause);
    this.listeners.dispose();
  }

  refreshSoon(): void {
    clearTimeout(this.pause);
    this.pause = setTimeout(() => this.refresh(), PAUSE_MILLISECONDS);
  }

  private async list(): Promise<void> {
    const { source } = this;
    const files = await this.ask({});
    const open = new Set(vscode.workspace.textDocuments.map((document) => resolved(document.uri.fsPath)));
    for (const file of files) if (open.has(resolved(file.path))) await this.complete(file);
    if (source === this.source) this.show(files.sort((a, b) => a.path.localeCompare(b.path)));
  }

  private async ask(params: { ids?: string[] }): Promise<ChangedFile[]> {
    return (await this.source?.request<{ files: ChangedFile[] }>("_acp-server/changes/list", params))?.files ?? [];
  }

  private show(files: ChangedFile[]): void {
    this.files = files;
    for (const file of files) this.watched.add(resolved(file.path));
    this.emitter.fire();
  }
}
