/** A half-filled form is as the user left it when they come back from another conversation. */

import { useLayoutEffect, useRef } from "preact/hooks";
import { shownConversation } from "./host";

const kept = new Map<string, Pick<HTMLInputElement, "value" | "checked">[]>();

export function useKeptAnswers(id: number) {
  const form = useRef<HTMLFormElement>(null);
  useLayoutEffect(() => {
    const key = `${shownConversation()} ${id}`;
    const inputs = [...(form.current?.querySelectorAll("input") ?? [])];
    for (const [place, input] of inputs.entries()) Object.assign(input, kept.get(key)?.[place]);
    const answers = () => inputs.map(({ value, checked }) => ({ value, checked }));
    return () => void kept.set(key, answers());
  }, [id]);
  return form;
}
