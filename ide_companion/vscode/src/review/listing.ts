/** The server's list of changes, as `_acp-server/changes/list` gives it, and where its hunks are now. Pure. */

import { replacements } from "../editor/text";

/** Lines count from 1. Where a side has no lines, its start is the line that follows. */
export interface Hunk {
  id: string;
  oldStart: number;
  oldLines: number;
  newStart: number;
  newLines: number;
  /** The user has rewritten some of it, so it cannot be undone. */
  conflict: boolean;
}

export interface ChangedFile {
  id: string;
  path: string;
  status: "modified" | "created" | "deleted" | "moved";
  oldPath: string | null;
  drafted: boolean;
  added: number;
  removed: number;
  note: string;
  oldText: string | null;
  newText: string | null;
  hunks: Hunk[];
  omitted: boolean;
}

/** A hunk in the text on screen, from line `start` up to `end`, counted from 0. They are equal if it only removes. */
export interface PlacedHunk {
  hunk: Hunk;
  start: number;
  end: number;
}

/** Moves each hunk by what has been typed since the file was listed. `text` has LF line ends. */
export function placeHunks(file: ChangedFile, text: string): PlacedHunk[] {
  const listed = file.newText ?? "";
  const typing = listed === text ? [] : replacements(listed, text);
  const [listedStarts, starts] = [lineStarts(listed), lineStarts(text)];
  const moved = (line: number) => {
    const offset = listedStarts[line] ?? listed.length;
    let shift = 0;
    for (const { start, end, text } of typing) {
      if (start <= offset) shift += (end <= offset ? text.length : 0) - (Math.min(end, offset) - start);
    }
    return starts.findLastIndex((start) => start <= offset + shift);
  };
  return file.hunks.map((hunk) => {
    const first = hunk.newStart - 1;
    const start = moved(first);
    return { hunk, start, end: hunk.newLines ? moved(first + addedLines(hunk, listedStarts, listed) - 1) + 1 : start };
  });
}

export function removedBy(hunk: Hunk, oldLines: string[]): string[] {
  return linesOf(oldLines, hunk.oldStart, hunk.oldLines);
}

export function addedBy(hunk: Hunk, newLines: string[]): string[] {
  return linesOf(newLines, hunk.newStart, hunk.newLines);
}

/** Without the empty piece that follows a text's last line end. */
function linesOf(lines: string[], start: number, count: number): string[] {
  const last = lines.at(-1) ? lines.length : lines.length - 1;
  return lines.slice(start - 1, Math.min(start - 1 + count, last));
}

function addedLines(hunk: Hunk, starts: number[], text: string): number {
  const endsEmpty = starts[hunk.newStart + hunk.newLines - 2] === text.length;
  return Math.max(hunk.newLines - Number(endsEmpty), 1);
}

function lineStarts(text: string): number[] {
  return [0, ...Array.from(text.matchAll(/\n/g), (match) => match.index + 1)];
}
