/** What passes between the extension, which holds the chat's state, and the web view, which only draws it. */

import type * as acp from "@agentclientprotocol/sdk";

export interface DiffBlock {
  type: "diff";
  path: string;
  label: string;
  line: number;
  added: number;
  removed: number;
  /** Unified-diff lines, each with its sign in front. */
  preview: string[];
}

export interface Card {
  type: "card";
  title: string;
  kind: acp.ToolKind;
  status: acp.ToolCallStatus;
  blocks: (DiffBlock | { type: "markdown"; text: string })[];
  location?: acp.ToolCallLocation;
}

export type Item = { type: "user" | "agent" | "thought" | "error" | "note"; text: string } | Card;

export interface Approval {
  type: "approval";
  id: number;
  /** The card's place among the items. */
  item: number;
  options: acp.PermissionOption[];
  reviewable: boolean;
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

export interface State {
  starting: boolean;
  busy: boolean;
  obstacle?: Obstacle;
  questions: Question[];
  plan: acp.PlanEntry[];
  commands: acp.AvailableCommand[];
  pickers: { id: string; name: string; current: string }[];
  usage?: { used: number; size: number };
}

export interface Attachment {
  label: string;
  block: acp.ContentBlock;
}

export type ToView =
  | { type: "state"; state: State; length: number; changed: [number, Item][] }
  | { type: "files"; query: string; files: Attachment[] }
  | { type: "attach"; attachment: Attachment }
  | { type: "focus" };

export type FromView =
  | { type: "ready" | "stop" }
  | { type: "prompt"; blocks: acp.ContentBlock[] }
  | { type: "choose"; id: number; optionId: string }
  | { type: "submit"; id: number; values?: FormValues }
  | { type: "review"; id: number }
  | { type: "pick"; id: string }
  | { type: "act"; command: string }
  | { type: "findFiles"; query: string }
  | { type: "openFile"; path: string; line?: number }
  | { type: "openLink"; href: string }
  | { type: "copy"; text: string };
