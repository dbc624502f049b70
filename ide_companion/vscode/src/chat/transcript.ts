/** A conversation's updates as the items to draw. A changed item is a new object, which is how the view finds it. */

import { unescape as unescapeUri } from "node:querystring";
import type * as acp from "@agentclientprotocol/sdk";
import { diffBlock } from "../review/cardDiffs";
import type { Card, Item } from "../shared/messages";

export class Transcript {
  readonly items: Item[] = [];
  private readonly places = new Map<string, number>();

  constructor(private readonly shorten: (path: string) => string) {}

  addPrompt(prompt: acp.ContentBlock[]): void {
    this.items.push({ type: "user", text: prompt.map(textOf).join("") });
  }

  add(type: "error" | "note", text: string): void {
    this.items.push({ type, text });
  }

  append(type: "agent" | "thought", block: acp.ContentBlock): void {
    const last = this.items.at(-1);
    if (last?.type === type) this.items[this.items.length - 1] = { type, text: last.text + textOf(block) };
    else this.items.push({ type, text: textOf(block) });
  }

  /** Returns the card's place. */
  updateCard(call: acp.ToolCallUpdate, isNew = false): number {
    const place = (isNew ? undefined : this.places.get(call.toolCallId)) ?? this.items.length;
    const old = this.items[place] as Card | undefined;
    this.places.set(call.toolCallId, place);
    this.items[place] = {
      type: "card",
      title: call.title ?? old?.title ?? "",
      kind: call.kind ?? old?.kind ?? "other",
      status: call.status ?? old?.status ?? "pending",
      blocks: call.content?.flatMap((content) => this.blocksOf(content)) ?? old?.blocks ?? [],
      location: call.locations?.[0] ?? old?.location,
    };
    return place;
  }

  failUnfinishedCards(): void {
    this.items.forEach((item, place) => {
      const unfinished = item.type === "card" && (item.status === "pending" || item.status === "in_progress");
      if (unfinished) this.items[place] = { ...item, status: "failed" };
    });
  }

  private blocksOf(content: acp.ToolCallContent): Card["blocks"] {
    if (content.type === "content") return [{ type: "markdown", text: textOf(content.content) }];
    return content.type === "diff" ? [diffBlock(content, this.shorten(content.path))] : [];
  }
}

export function textOf(block: acp.ContentBlock): string {
  switch (block.type) {
    case "text":
      return block.text;
    case "resource_link":
      return `@${block.name}`;
    case "resource":
      return `@${unescapeUri(block.resource.uri.replace(/.*\//, "")).replace(/#L(\d+):/, ":$1-")} `;
    default:
      return `[${block.type}] `;
  }
}
