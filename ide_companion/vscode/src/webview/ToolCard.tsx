import { useState } from "preact/hooks";
import type { Approval, Card } from "../shared/messages";
import { Choices } from "./Choices";
import { Diff } from "./Diff";
import { send } from "./host";
import { Icon, IconButton } from "./Icon";
import { Markdown } from "./Markdown";

const ICONS: Partial<Record<Card["kind"], string>> = {
  read: "file",
  edit: "edit",
  delete: "trash",
  move: "arrow-right",
  search: "search",
  execute: "terminal",
  think: "lightbulb",
  fetch: "globe",
  switch_mode: "arrow-swap",
};
const STATUSES = {
  pending: { name: "circle-large", label: "Waiting" },
  in_progress: { name: "loading", label: "Running" },
  completed: { name: "check", label: "Done" },
  failed: { name: "error", label: "Failed" },
};

export function ToolCard({ card, approval }: { card: Card; approval?: Approval }) {
  const [toggled, setToggled] = useState<boolean>();
  const { blocks, location, kind, status } = card;
  const worthSeeing = status !== "completed" || kind === "edit" || kind === "execute";
  const open = blocks.length > 0 && (approval !== undefined || (toggled ?? worthSeeing));
  return (
    <section class={`card ${status}${open || approval ? " open" : ""}${approval ? " asking" : ""}`}>
      <header>
        <button type="button" class="title" aria-expanded={open} onClick={() => setToggled(!open)}>
          <Icon name={ICONS[kind] ?? "tools"} />
          <span title={card.title}>{card.title}</span>
        </button>
        {location && (
          <IconButton
            icon="go-to-file"
            label="Open"
            onClick={() => send({ type: "openFile", path: location.path, line: location.line ?? undefined })}
          />
        )}
        <Icon {...STATUSES[status]} />
      </header>
      {open && (
        <div class="body">
          <div>
            {blocks.map((block) => (block.type === "diff" ? <Diff {...block} /> : <Markdown text={block.text} />))}
          </div>
        </div>
      )}
      {approval && <Choices {...approval} />}
    </section>
  );
}
