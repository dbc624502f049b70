import { useState } from "preact/hooks";
import type { Approval, Card } from "../shared/messages";
import { Choices } from "./Choices";
import { Diff } from "./Diff";
import { send } from "./host";
import { Icon, IconButton } from "./Icon";
import { Markdown } from "./Markdown";
import { Picture } from "./Picture";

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
/** Their cards hold what was asked of the user. */
const TOOLS_THAT_TALK = ["ask_user", "exit_plan_mode", "question"];

export function ToolCard({ card, approval }: { card: Card; approval?: Approval }) {
  const [toggled, setToggled] = useState<boolean>();
  const { blocks, location, kind, status } = card;
  if (card.tool === "write_todos" && status !== "failed" && !approval) return null; // the plan has its own place
  const open = blocks.length > 0 && (approval !== undefined || (toggled ?? isWorthSeeing(card)));
  return (
    <section class={`card ${kind} ${status}${open || approval ? " open" : ""}${approval ? " asking" : ""}`}>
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
          <div>{blocks.map(drawn)}</div>
        </div>
      )}
      {approval && <Choices {...approval} />}
    </section>
  );
}

function isWorthSeeing({ status, kind, tool, blocks, superseded }: Card): boolean {
  if (status !== "completed") return true;
  const hasImage = blocks.some((block) => block.type === "image");
  return !superseded && (kind === "edit" || kind === "execute" || TOOLS_THAT_TALK.includes(tool) || hasImage);
}

function drawn(block: Card["blocks"][number]) {
  if (block.type === "diff") return <Diff {...block} />;
  return block.type === "image" ? <Picture source={block.source} /> : <Markdown text={block.text} />;
}
