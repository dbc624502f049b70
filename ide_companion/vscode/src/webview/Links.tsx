/** Links to pages and files. The extension follows them, and says which files there are. */

import type { ComponentChild } from "preact";
import { useEffect, useState } from "preact/hooks";
import type { FromView, ToView } from "../shared/messages";
import { type Reference, splitAtReferences } from "../shared/references";
import { send } from "./host";

/** One question a path, however many links wait for its answer. */
const waiting = new Map<string, ((found: boolean) => void)[]>();

window.addEventListener("message", ({ data }: MessageEvent<ToView>) => {
  if (data.type !== "lookedUp") return;
  for (const answer of waiting.get(data.path) ?? []) answer(data.found);
  waiting.delete(data.path);
});

function lookUp(path: string, answer: (found: boolean) => void): void {
  if (!waiting.has(path)) send({ type: "lookUp", path });
  waiting.set(path, [...(waiting.get(path) ?? []), answer]);
}

export function PageLink({ href, children }: { href: string; children: ComponentChild }) {
  return (
    <a href={href} title={href} onClick={sending({ type: "openLink", href })}>
      {children}
    </a>
  );
}

export function FileLink({ place, certain, children }: Reference & { children: ComponentChild }) {
  const { path, line } = place;
  const [found, setFound] = useState<string>();
  useEffect(() => {
    if (!certain) lookUp(path, (isThere) => isThere && setFound(path));
  }, [path, certain]);
  if (!certain && found !== path) return <>{children}</>;
  const title = line ? `${path}:${line}` : path;
  return (
    <a href={`#${title}`} title={title} onClick={sending({ type: "openFile", ...place })}>
      {children}
    </a>
  );
}

/** In a program's output, which may list thousands of files, only a reference with a line is wanted. */
export function withFileLinks(text: string, { needsLine = false } = {}): ComponentChild[] {
  return splitAtReferences(text).map(({ text, reference }) =>
    reference && (reference.place.line || !needsLine) ? <FileLink {...reference}>{text}</FileLink> : text,
  );
}

function sending(message: FromView) {
  return (event: Event) => {
    event.preventDefault();
    event.stopPropagation(); // or VS Code follows the link too
    send(message);
  };
}
