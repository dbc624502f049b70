/** The differences between two texts. Pure. */

import { diffLines } from "diff";

/** Past this, one replacement covers all that differs: coarser, and just as right. */
export const DIFF_MILLISECONDS = 200;

export interface Replacement {
  start: number;
  end: number;
  text: string;
}

export function withLineFeeds(text: string): string {
  return text.replace(/\r\n?/g, "\n");
}

/** What turns `before` into `after`, in small pieces, so that cursors and markers elsewhere stay where they are. */
export function replacements(before: string, after: string): Replacement[] {
  const parts = diffLines(before, after, { timeout: DIFF_MILLISECONDS });
  const found: Replacement[] = parts ? [] : [{ start: 0, end: before.length, text: after }];
  let offset = 0;
  for (const { added, removed, value } of parts ?? []) {
    const end = added ? offset : offset + value.length;
    if (added || removed) {
      const start = found.at(-1)?.end === offset ? found.pop() : undefined;
      found.push({ start: start?.start ?? offset, end, text: (start?.text ?? "") + (added ? value : "") });
    }
    offset = end;
  }
  return found.map((replacement) => narrowed(before, replacement));
}

function narrowed(before: string, { start, end, text }: Replacement): Replacement {
  const shared = Math.min(end - start, text.length);
  let head = 0;
  while (head < shared && before[start + head] === text[head]) head++;
  if (splitsCharacter(before, start + head) && head) head--;
  let tail = 0;
  while (tail < shared - head && before[end - 1 - tail] === text[text.length - 1 - tail]) tail++;
  if (splitsCharacter(before, end - tail) && tail) tail--;
  return { start: start + head, end: end - tail, text: text.slice(head, text.length - tail) };
}

function splitsCharacter(text: string, offset: number): boolean {
  return (text.codePointAt(offset - 1) ?? 0) > 0xffff;
}
