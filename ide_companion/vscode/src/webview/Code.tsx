/** A block of code, in syntax colours, or of a program's output, with links. */

import type { RootContent } from "hast";
import { common, createLowlight } from "lowlight";
import type { ComponentChild } from "preact";
import { useMemo } from "preact/hooks";
import { send } from "./host";
import { IconButton } from "./Icon";
import { withFileLinks } from "./Links";

/** A block is coloured anew as each piece of it arrives. */
const MAX_COLOURED_CHARACTERS = 50_000;
const highlighter = createLowlight(common);

export function Code({ text, language }: { text: string; language: string }) {
  const content = useMemo(() => {
    const isCode = highlighter.registered(language) && !/^(?:te?xt|plaintext|console)$/i.test(language);
    if (!isCode) return withFileLinks(text, { needsLine: true });
    return text.length > MAX_COLOURED_CHARACTERS ? text : highlighter.highlight(language, text).children.map(coloured);
  }, [text, language]);
  return (
    <div class="code">
      <pre>{content}</pre>
      <IconButton icon="copy" label="Copy" onClick={() => send({ type: "copy", text })} />
    </div>
  );
}

function coloured(node: RootContent): ComponentChild {
  if (node.type !== "element") return node.type === "text" ? node.value : null;
  return <span class={[node.properties.className].flat().join(" ")}>{node.children.map(coloured)}</span>;
}
