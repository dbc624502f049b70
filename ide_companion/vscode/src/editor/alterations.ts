/**
 * What the user typed into proposals. Each alteration is on disk from its first keystroke until it has been written to
 * its file or the user discards it, so it outlives a conflict, a stop, a crash and a reload.
 */

import { mkdirSync, readdirSync, readFileSync, renameSync, rmSync, writeFileSync } from "node:fs";
import { basename, join } from "node:path";
import * as vscode from "vscode";
import { messageOf } from "../shared/errors";
import { readFromDisk } from "./disk";
import { inert } from "./messages";

const SCHEME = "acp-server-alteration";
const VIEW = "acpServer.alterations";

export interface Alteration {
  id: string;
  path: string;
  /** The whole proposal, as altered. */
  text: string;
  time: number;
  /** Its proposal is gone, and the user has been told. */
  isKept?: boolean;
}

export class Alterations implements vscode.TreeDataProvider<Alteration>, vscode.Disposable {
  private readonly kept = new Map<string, Alteration>();
  private readonly emitter = new vscode.EventEmitter<void>();
  readonly onDidChangeTreeData = this.emitter.event;
  private readonly parts = vscode.Disposable.from(
    vscode.window.registerTreeDataProvider(VIEW, this),
    vscode.workspace.registerTextDocumentContentProvider(SCHEME, {
      provideTextDocumentContent: ({ query }) => this.kept.get(query)?.text,
    }),
  );

  constructor(
    private readonly folder: string,
    private readonly log: vscode.LogOutputChannel,
  ) {
    this.onDisk(() => {
      mkdirSync(folder, { recursive: true, mode: 0o700 });
      for (const name of readdirSync(folder).filter((name) => name.endsWith(".json"))) {
        this.onDisk(() => this.keep(JSON.parse(readFileSync(join(folder, name), "utf8"))));
      }
    });
  }

  get commands() {
    return {
      openAlteration: (alteration: Alteration) => this.open(alteration),
      discardAlteration: async ({ id, path }: Alteration) => {
        const question = `Discard your alteration of the proposal for ${basename(path)}?`;
        if (await vscode.window.showWarningMessage(question, { modal: true }, "Discard")) this.forget(id);
      },
    };
  }

  /** Synchronous, since the window can go at any moment. */
  save(alteration: Alteration): void {
    const file = this.fileOf(alteration.id);
    this.onDisk(() => {
      writeFileSync(`${file}.new`, JSON.stringify(alteration), { mode: 0o600 });
      renameSync(`${file}.new`, file);
    });
  }

  /** Its proposal has gone without being written. List it, and say so once. */
  keep(alteration: Alteration): void {
    this.kept.set(alteration.id, alteration);
    this.changed();
    if (alteration.isKept) return;
    this.save({ ...alteration, isKept: true });
    const words =
      `Your alteration of the proposal for ${basename(alteration.path)} was not written. ` +
      "It is under Kept Alterations, below the chat.";
    void vscode.window.showWarningMessage(inert(words), "Open").then((chosen) => chosen && this.open(alteration));
  }

  forget(id: string): void {
    this.onDisk(() => rmSync(this.fileOf(id), { force: true }));
    if (this.kept.delete(id)) this.changed();
  }

  getChildren(): Alteration[] {
    return [...this.kept.values()].sort((a, b) => b.time - a.time);
  }

  getTreeItem(alteration: Alteration): vscode.TreeItem {
    const { id, path, time } = alteration;
    return {
      id,
      label: basename(path),
      description: new Date(time).toLocaleString(vscode.env.language, { dateStyle: "medium", timeStyle: "short" }),
      resourceUri: vscode.Uri.file(path),
      command: { command: "acpServer.openAlteration", title: "Open", arguments: [alteration] },
    };
  }

  dispose(): void {
    this.parts.dispose();
  }

  /** Beside the live file, where the diff editor's arrows copy a part across. */
  private async open({ id, path }: Alteration): Promise<void> {
    const file = vscode.Uri.file(path);
    const altered = file.with({ scheme: SCHEME, query: id });
    if ((await readFromDisk(path)) === undefined) await vscode.window.showTextDocument(altered);
    else await vscode.commands.executeCommand("vscode.diff", altered, file, `Your alteration ↔ ${basename(path)}`);
  }

  private changed(): void {
    void vscode.commands.executeCommand("setContext", "acpServer.hasAlterations", this.kept.size > 0);
    this.emitter.fire();
  }

  private fileOf(id: string): string {
    return join(this.folder, `${id}.json`);
  }

  /** With a full disk, an alteration still lasts as long as the window. */
  private onDisk(action: () => void): void {
    try {
      action();
    } catch (error) {
      this.log.warn(`Alterations in ${this.folder}: ${messageOf(error)}`);
    }
  }
}
