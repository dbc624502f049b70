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
/** The end of a title such as "Read src/cart.py (lines 1-20)", from its last slash. */
const LAST_NAME = /\/[^\s/]+( \([^()]*\))?$/;

export function ToolCard({ card, approval }: { card: Card; approval?: Approval }) {
  const [toggled, setToggled] = useState<boolean>();
  const { blocks, location, kind, status } = card;
  if (card.tool === "write_todos" && status !== "failed" && !approval) return null; // the plan has its own place
  const open = blocks.length > 0 && (approval !== undefined || (toggled ?? isWorthSeeing(card)));
  return (
    <section
      id={approval && `approval-${approval.id}`}
      class={`card ${kind} ${status}${open || approval ? " open" : ""}${approval ? " asking" : ""}`}
    >
      <header>
        <button
          type="button"
          class="title"
          aria-label={card.title}
          aria-expanded={open}
          onClick={() => setToggled(!open)}
        >
          <Icon name={ICONS[kind] ?? "tools"} />
          {approval ? <WholeTitle {...card} /> : <ShortTitle {...card} />}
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

/** It wraps after a slash sooner than inside a name. */
function WholeTitle({ title }: Card) {
  return <span title={title}>{title.split(/(?<=\/)/).flatMap((part) => [part, <wbr />])}</span>;
}

/** On one line. Where that is too short, a path loses its folders before its file's name. */
function ShortTitle({ title, kind }: Card) {
  const cut = kind === "execute" ? -1 : title.search(LAST_NAME);
  return (
    <span class="short" title={title}>
      {cut > 0 && <span class="folders">{title.slice(0, cut)}</span>}
      <span>{title.slice(Math.max(cut, 0))}</span>
    </span>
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
