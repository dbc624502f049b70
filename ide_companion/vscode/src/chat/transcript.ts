/** A conversation's updates as the items to draw. A changed item is a new object, which is how the view finds it. */

import { sep } from "node:path";
import type * as acp from "@agentclientprotocol/sdk";
import * as vscode from "vscode";
import { diffBlock } from "../review/cardDiffs";
import { labelOf, sourceOf } from "../shared/blocks";
import type { Card, Item } from "../shared/messages";

const TOPIC = "acp-server/topic";
const ABOUT_FILES: acp.ToolKind[] = ["read", "edit", "delete", "move", "search"];

export class Transcript {
  readonly items: Item[] = [];
  private readonly places = new Map<string, number>();
  /** Of the last chunk. Two replies can follow each other with no step between. */
  private messageId: string | null | undefined;

  addPrompt(prompt: acp.ContentBlock[]): void {
    const words = prompt.filter((block) => block.type !== "image");
    const images = prompt.filter((block) => block.type === "image");
    this.items.push({ type: "user", text: words.map(textOf).join(""), images: images.map(sourceOf) });
  }

  add(type: "error" | "note", text: string): void {
    this.items.push({ type, text });
  }

  append(type: "agent" | "thought", { content, messageId, _meta }: acp.ContentChunk): void {
    const last = this.items.at(-1);
    const topic = _meta?.[TOPIC];
    if (typeof topic === "string") {
      this.put({ type: "notice", text: textOf(content), topic }, last?.type === "notice" && last.topic === topic);
    } else {
      const goesOn = last?.type === type && messageId === this.messageId;
      this.put({ type, text: (goesOn ? last.text : "") + textOf(content) }, goesOn);
    }
    this.messageId = messageId;
  }

  /** Returns the card's place. */
  updateCard(call: acp.ToolCallUpdate, isNew = false): number {
    const place = (isNew ? undefined : this.places.get(call.toolCallId)) ?? this.items.length;
    const old = this.items[place] as Card | undefined;
    this.places.set(call.toolCallId, place);
    const kind = call.kind ?? old?.kind ?? "other";
    const title = call.title ?? old?.title ?? "";
    this.items[place] = {
      type: "card",
      tool: call.name ?? old?.tool ?? "",
      title: ABOUT_FILES.includes(kind) ? withFolderNames(title) : title,
      kind,
      status: call.status ?? old?.status ?? "pending",
      blocks: call.content?.flatMap((content) => this.blocksOf(content)) ?? old?.blocks ?? [],
      location: call.locations?.[0] ?? old?.location,
    };
    if (call.name === "exit_plan_mode") this.supersedeEdits(call.locations?.[0]?.path);
    return place;
  }

  failUnfinishedCards(): void {
    this.items.forEach((item, place) => {
      const unfinished = item.type === "card" && (item.status === "pending" || item.status === "in_progress");
      if (unfinished) this.items[place] = { ...item, status: "failed" };
    });
  }

  private put(item: Item, replacesLast: boolean): void {
    this.items[this.items.length - (replacesLast ? 1 : 0)] = item;
  }

  /** A plan is written to a file, and then presented. */
  private supersedeEdits(path: string | undefined): void {
    this.items.forEach((item, place) => {
      const wroteIt = item.type === "card" && item.kind === "edit" && item.location?.path === path;
      if (wroteIt) this.items[place] = { ...item, superseded: true };
    });
  }

  private blocksOf(content: acp.ToolCallContent): Card["blocks"] {
    if (content.type === "diff") return [diffBlock(content, vscode.workspace.asRelativePath(content.path))];
    if (content.type !== "content") return [];
    const block = content.content;
    return [
      block.type === "image" ? { type: "image", source: sourceOf(block) } : { type: "markdown", text: textOf(block) },
    ];
  }
}

/** The agent spells in full each path outside the first folder. VS Code has names for the other folders. */
function withFolderNames(title: string): string {
  const others = vscode.workspace.workspaceFolders?.slice(1) ?? [];
  const named = (text: string, { uri, name }: vscode.WorkspaceFolder) =>
    [sep, " ", ","].reduce((text, next) => text.split(` ${uri.fsPath}${next}`).join(` ${name}${next}`), text);
  return others.reduce(named, `${title} `).slice(0, -1);
}

function textOf(block: acp.ContentBlock): string {
  switch (block.type) {
    case "text":
      return block.text;
    case "resource_link":
    case "resource":
      return `@${labelOf(block)}`;
    default:
      return `[${block.type}] `;
  }
}
