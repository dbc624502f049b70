/** The page's line to the extension. */

import { useLayoutEffect } from "preact/hooks";
import type { FromView, ToView } from "../shared/messages";

declare function acquireVsCodeApi(): {
  postMessage(message: FromView): void;
  getState(): string | undefined;
  setState(draft: string): void;
};

const api = acquireVsCodeApi();

export const send = (message: FromView) => api.postMessage(message);

/** What the user has typed outlives the page, which VS Code reloads when the view moves. */
export const draft = { load: () => api.getState() ?? "", save: (text: string) => api.setState(text) };

export function useMessages(handle: (message: ToView) => void): void {
  useLayoutEffect(() => {
    const listener = (event: MessageEvent<ToView>) => handle(event.data);
    window.addEventListener("message", listener);
    return () => window.removeEventListener("message", listener);
  });
}
