import { useState } from "preact/hooks";
import type { Approval, Card, DiffBlock } from "../shared/messages";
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
const LINE_CLASSES: Record<string, string> = { "+": "added", "-": "removed" };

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

function Diff({ path, label, line, added, removed, preview }: DiffBlock) {
  return (
    <div class="diff">
      <button type="button" onClick={() => send({ type: "openFile", path, line })}>
        {label} <ins>+{added}</ins> <del>−{removed}</del>
      </button>
      <pre>
        {preview.map((text) => (
          <span class={LINE_CLASSES[text.charAt(0)]}>{text}</span>
        ))}
      </pre>
    </div>
  );
}

function Choices({ id, options, reviewable }: Approval) {
  const usual = options.find((option) => option.kind === "allow_once"); // the one that the Accept key gives
  return (
    <footer class="actions">
      {options.map(({ optionId, name }) => (
        <button
          type="button"
          class={optionId === usual?.optionId ? "primary" : "secondary"}
          onClick={() => send({ type: "choose", id, optionId })}
        >
          {name}
        </button>
      ))}
      {reviewable && <IconButton icon="diff" label="Show the diff" onClick={() => send({ type: "review", id })} />}
    </footer>
  );
}
