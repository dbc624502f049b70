/** The open conversations and their drafts, kept in the workspace's storage so that they outlive the window. */

import { createHash } from "node:crypto";
import { mkdirSync, readdirSync, readFileSync, renameSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import type * as vscode from "vscode";
import { messageOf } from "../shared/errors";
import type { SavedChat } from "./chat";

const INDEX = "chat.json";
const PAUSE_MILLISECONDS = 250;

export class ChatStorage {
  private readonly folder: string | undefined;
  /** Each image has a file of its own, so that a keystroke does not write it again. */
  private imageFiles = new Map<string, string>();
  private written = "";
  private timer: NodeJS.Timeout | undefined;
  private waiting: (() => SavedChat) | undefined;

  /** A window with no folder has no storage. */
  constructor(
    storage: vscode.Uri | undefined,
    private readonly log: vscode.LogOutputChannel,
  ) {
    this.folder = storage && join(storage.fsPath, "chat");
  }

  load(): SavedChat | undefined {
    const { folder } = this;
    if (!folder) return undefined;
    const read = (name: string) => readFileSync(join(folder, name), "utf8");
    try {
      return JSON.parse(read(INDEX), (key, value) => (key === "data" ? read(value) : value));
    } catch (error) {
      const isNew = (error as NodeJS.ErrnoException).path === join(folder, INDEX);
      if (!isNew) this.log.warn(`The open conversations could not be restored: ${messageOf(error)}`);
      return undefined;
    }
  }

  saveSoon(saved: () => SavedChat): void {
    this.waiting = saved;
    this.timer ??= setTimeout(() => this.flush(), PAUSE_MILLISECONDS);
  }

  /** It blocks, since a closing window waits for nothing. */
  flush(): void {
    const { folder, waiting } = this;
    clearTimeout(this.timer);
    this.timer = this.waiting = undefined;
    try {
      if (folder && waiting) this.write(folder, waiting());
    } catch (error) {
      this.log.warn(`The open conversations could not be saved: ${messageOf(error)}`);
    }
  }

  private write(folder: string, saved: SavedChat): void {
    const imageFiles = new Map<string, string>();
    const index = JSON.stringify(saved, (key, value) => {
      if (key !== "data") return value;
      imageFiles.set(value, this.imageFiles.get(value) ?? createHash("sha256").update(value).digest("hex"));
      return imageFiles.get(value);
    });
    if (index === this.written) return;
    mkdirSync(folder, { recursive: true, mode: 0o700 });
    const present = readdirSync(folder);
    for (const [data, name] of imageFiles) if (!present.includes(name)) replaceFile(join(folder, name), data);
    replaceFile(join(folder, INDEX), index);
    const wanted = [INDEX, ...imageFiles.values()];
    for (const name of present) if (!wanted.includes(name)) rmSync(join(folder, name), { force: true });
    this.imageFiles = imageFiles;
    this.written = index;
  }
}

function replaceFile(path: string, text: string): void {
  writeFileSync(`${path}.new`, text);
  renameSync(`${path}.new`, path);
}
