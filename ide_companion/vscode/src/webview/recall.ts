/** Up and Down go through the earlier prompts, from an empty box and until one of them is altered. */

import { useRef } from "preact/hooks";
import { type Draft, isBlank, NO_DRAFT, type Prompt } from "../shared/messages";
import { draftOf } from "./draft";

export function useRecall(prompts: Prompt[], draft: Draft, change: (draft: Draft) => void) {
  const recalled = useRef<{ place: number; draft: Draft }>(undefined);

  /** What the key does, or undefined if it should move the cursor. */
  return (by: -1 | 1, { value, selectionStart }: HTMLTextAreaElement): (() => void) | undefined => {
    const last = recalled.current;
    const unaltered = last?.draft.text === draft.text && last.draft.attachments === draft.attachments;
    const linesToCross = (by < 0 ? value.slice(0, selectionStart) : value.slice(selectionStart)).includes("\n");
    const from = isBlank(draft) ? prompts.length : unaltered ? last.place : undefined;
    if (from === undefined || linesToCross || from + by < 0 || from + by > prompts.length) return undefined;
    return () => {
      const prompt = prompts[from + by];
      recalled.current = { place: from + by, draft: prompt ? draftOf(prompt) : NO_DRAFT };
      change(recalled.current.draft);
    };
  };
}
