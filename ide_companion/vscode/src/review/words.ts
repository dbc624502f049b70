/** How changes are described to the user. */

import { basename, dirname } from "node:path";
import * as vscode from "vscode";
import type { ChangesSummary } from "../shared/messages";
import type { Answered } from "./changes";
import type { ChangedFile } from "./listing";

export const REWRITTEN = "You have rewritten some of this change, so it cannot be undone.";

export function counts(added: number, removed: number): string {
  return [added && `+${added}`, removed && `−${removed}`].filter(Boolean).join(" ");
}

export function plural(count: number, noun: string): string {
  return `${count} ${noun}${count === 1 ? "" : "s"}`;
}

/** A draft is applied or discarded where a real change is kept or undone. */
export function verbs({ drafted }: ChangedFile) {
  return drafted ? { keep: "Apply", undo: "Discard" } : { keep: "Keep", undo: "Undo" };
}

export function verbFor(files: ChangedFile[]): ChangesSummary["verb"] {
  if (files.every((file) => file.drafted)) return "drafted";
  return files.every((file) => file.status === "moved" && !file.added && !file.removed) ? "moved" : "changed";
}

/** A few words for the file's row. */
export function tags(file: ChangedFile): string[] {
  const status = { modified: "", created: "new", deleted: "deleted", moved: `moved from ${origin(file)}` }[file.status];
  const rewritten = file.hunks.some((hunk) => hunk.conflict) ? "partly rewritten by you" : "";
  return [file.drafted ? "draft" : "", status, rewritten, file.note].filter(Boolean);
}

/** Whole sentences. */
export function whatHappened(file: ChangedFile): string {
  const verb = { modified: "changed", created: "created", deleted: "deleted", moved: "moved" }[file.status];
  const from = file.status === "moved" ? ` from ${origin(file)}` : "";
  return `The agent ${verb} it${from}${file.drafted ? " in the draft" : ""}. ${file.note}`.trim();
}

/** Undefined if all was done. */
export function complaint({ outcome, message }: Answered): string | undefined {
  return {
    done: undefined,
    stale: "Nothing was done, since that change was no longer as shown. It is up to date now, so look again.",
    busy: "Nothing was done, since the agent is working. Wait for it, or stop it, and try again.",
    conflict: `Some changes stay as they are. ${message.replaceAll("\n", " ")}`,
  }[outcome];
}

/** The name alone, if the file stayed in its folder. */
function origin({ path, oldPath }: ChangedFile): string {
  const old = oldPath ?? "";
  return dirname(old) === dirname(path) ? basename(old) : vscode.workspace.asRelativePath(old);
}
