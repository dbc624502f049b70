/** The page's line to the extension. */

import { useLayoutEffect } from "preact/hooks";
import type { Addressed, FromView, ToView } from "../shared/messages";

declare function acquireVsCodeApi(): { postMessage(message: Addressed): void };

const api = acquireVsCodeApi();
const handlers = new Set<(message: ToView) => void>();
let shown = "";

window.addEventListener("message", ({ data }: MessageEvent<ToView>) => {
  if (data.type === "state") shown = data.current;
  for (const handle of handlers) handle(data); // all in one go, so that nothing is drawn in between
});

export const shownConversation = () => shown;

/** A message names the conversation that the user was looking at, which the extension may have left since. */
export const send = (message: FromView, conversation = shown) => api.postMessage({ ...message, conversation });

export function useMessages(handle: (message: ToView) => void): void {
  useLayoutEffect(() => {
    handlers.add(handle);
    return () => void handlers.delete(handle);
  });
}
