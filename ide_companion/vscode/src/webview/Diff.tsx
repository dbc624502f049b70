import type { DiffBlock } from "../shared/messages";
import { Counts } from "./Counts";
import { send } from "./host";

const LINE_CLASSES: Record<string, string> = { "+": "added", "-": "removed" };

export function Diff({ id, path, label, line, added, removed, preview, moreLines, isCut }: DiffBlock) {
  return (
    <div class="diff">
      <button type="button" onClick={() => send({ type: "openFile", path, line })}>
        {label}
        <Counts added={added} removed={removed} />
      </button>
      <pre>
        {preview.map((text) => (
          <span class={LINE_CLASSES[text.charAt(0)]}>{text}</span>
        ))}
      </pre>
      {isCut && (
        <button type="button" class="link" onClick={() => send({ type: "openDiff", id })}>
          {moreLines ? `Show all, with ${moreLines} more ${moreLines === 1 ? "line" : "lines"}` : "Show all"}
        </button>
      )}
    </div>
  );
}
