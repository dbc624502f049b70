/** What passes between the extension, which holds the chat's state, and the web view, which only draws it. */

import type * as acp from "@agentclientprotocol/sdk";
import type { Place } from "./references";

export interface DiffBlock {
  type: "diff";
  id: string;
  path: string;
  label: string;
  line: number;
  added: number;
  removed: number;
  /** Unified-diff lines, each with its sign in front. */
  preview: string[];
  moreLines: number;
  /** The preview lacks lines, or parts of them. */
  isCut: boolean;
}

export interface Card {
  type: "card";
  tool: string;
  title: string;
  kind: acp.ToolKind;
  status: acp.ToolCallStatus;
  blocks: (DiffBlock | { type: "markdown"; text: string } | { type: "image"; source: string })[];
  location?: acp.ToolCallLocation;
  /** A later card shows the same, and better. */
  superseded?: boolean;
}

export type Item =
  | { type: "agent" | "thought" | "error" | "note"; text: string }
  /** Each image is a `data:` URI. */
  | { type: "user"; text: string; images: string[] }
  /** It takes the place of a notice of the same topic just before it. */
  | { type: "notice"; text: string; topic: string }
  | Card;

export interface Approval {
  type: "approval";
  id: number;
  /** The card's place among the items. */
  item: number;
  options: acp.PermissionOption[];
  reviewable: boolean;
  altered: boolean;
}

export interface Form {
  type: "form";
  id: number;
  message: string;
  schema: acp.ElicitationSchema;
}

export type Question = Approval | Form;
export type FormValues = Record<string, acp.ElicitationContentValue>;

/** Why the chat cannot go on, and the commands that may help. */
export interface Obstacle {
  title: string;
  detail: string;
  actions: { label: string; command: string }[];
}

export type Decision = "accepted" | "rejected";

export interface ChangesSummary {
  files: number;
  added: number;
  removed: number;
  verb: "changed" | "drafted" | "moved";
}

export interface State {
  starting: boolean;
  busy: boolean;
  /** The last turn failed, and can be retried. */
  failure?: { needsSignIn: boolean };
  obstacle?: Obstacle;
  questions: Question[];
  plan: acp.PlanEntry[];
  commands: acp.AvailableCommand[];
  pickers: { id: string; name: string; current: string }[];
  usage?: Pick<acp.UsageUpdate, "used" | "size" | "cost">;
}

export interface Attachment {
  label: string;
  block: acp.ContentBlock;
}

export type Prompt = acp.ContentBlock[];

/** A prompt that has not been sent. */
export interface Draft {
  text: string;
  /** The files that `@` words in the text stand for. */
  mentions: Attachment[];
  attachments: Attachment[];
}

export const NO_DRAFT: Draft = { text: "", mentions: [], attachments: [] };

export function isBlank({ text, attachments }: Draft): boolean {
  return !text.trim() && !attachments.length;
}

export interface Tab {
  key: string;
  name: string;
  status?: "asking" | "working" | "failed" | "unread";
}

/** How a list differs from the one that was last sent. */
export interface Patch<T> {
  length: number;
  changed: [number, T][];
}

export interface Frame {
  type: "state";
  tabs: Tab[];
  /** The key of the conversation that the rest is about. */
  current: string;
  state: State;
  changes?: ChangesSummary;
  items: Patch<Item>;
  prompts: Patch<Prompt>;
  /** Only when the conversation comes into view. After that the page has the newer one. */
  draft?: Draft;
  /** Prompts that were not delivered, for the draft to take back. */
  returned: Prompt[];
}

export type ToView =
  | Frame
  | { type: "files"; query: string; files: Attachment[] }
  | { type: "lookedUp"; path: string; found: boolean }
  | { type: "attach"; attachment: Attachment }
  /** A key was pressed for the oldest approval. Only the page knows whether that is in sight. */
  | { type: "answerKey"; decision: Decision }
  | { type: "focus" };

export type FromView =
  | { type: "ready" | "stop" | "retry" | "signIn" | "select" | "close" }
  | { type: "focused"; hasFocus: boolean }
  | { type: "prompt"; blocks: Prompt }
  | { type: "draft"; draft: Partial<Draft> }
  | { type: "choose"; id: number; optionId: string }
  | { type: "answerKey"; decision: Decision; id: number; wasInSight: boolean }
  | { type: "submit"; id: number; values?: FormValues }
  | { type: "typing"; id: number; text: string }
  | { type: "review"; id: number }
  | { type: "reviewChanges" }
  | { type: "openDiff"; id: string }
  | { type: "pick"; id: string }
  | { type: "act"; command: string }
  | { type: "findFiles"; query: string }
  | { type: "lookUp"; path: string }
  | ({ type: "openFile" } & Place)
  | { type: "openLink"; href: string }
  | { type: "copy"; text: string };

/** With the key of the conversation that it is about. */
export type Addressed = FromView & { conversation: string };
