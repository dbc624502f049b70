/** The prompt that is being written, and its form on the wire. The extension keeps a copy, which outlives the page. */

import { useRef, useState } from "preact/hooks";
import { labelOf } from "../shared/blocks";
import { type Attachment, type Draft, NO_DRAFT, type Prompt } from "../shared/messages";
import { send, useMessages } from "./host";

export function useDraft() {
  const [draft, setDraft] = useState(NO_DRAFT);
  const latest = useRef(draft); // an image is read while the user types on
  const show = (next: Draft) => {
    latest.current = next;
    setDraft(next);
  };
  const change = (part: Partial<Draft>) => {
    show({ ...latest.current, ...part });
    send({ type: "draft", draft: part });
  };
  const attach = (attachment: Attachment) => change({ attachments: [...latest.current.attachments, attachment] });
  useMessages((message) => {
    if (message.type === "attach") attach(message.attachment);
    if (message.type !== "state") return;
    if (message.draft) show(message.draft);
    if (message.returned.length) change(joined([...message.returned.map(draftOf), latest.current]));
  });
  return { draft, change, attach };
}

/** Each mention that was chosen from the list becomes a link to its file. The attachments follow the text. */
export function promptOf({ text, mentions, attachments }: Draft): Prompt {
  const links = new Map(mentions.map(({ label, block }) => [`@${label}`, block]));
  const words = [...links.keys()].map((word) => word.replace(/[^\w\s@]/g, "\\$&"));
  const typed = text.trim();
  const parts = words.length ? typed.split(new RegExp(`(${words.join("|")})(?=[.,;:!?)]*(?:\\s|$))`)) : [typed];
  const prompt: Prompt = parts.filter(Boolean).map((part) => links.get(part) ?? { type: "text", text: part });
  for (const { block } of attachments) {
    if (prompt.length && block.type !== "image") prompt.push({ type: "text", text: " " });
    prompt.push(block);
  }
  return prompt;
}

export function draftOf(prompt: Prompt): Draft {
  const draft: Draft = { text: "", mentions: [], attachments: [] };
  for (const block of prompt) {
    if (block.type === "text") draft.text += block.text;
    else if (block.type === "resource_link" && !block.uri.includes("#")) {
      draft.text += `@${block.name}`;
      draft.mentions.push({ label: block.name, block });
    } else draft.attachments.push({ label: labelOf(block), block });
  }
  return { ...draft, text: draft.text.trim() };
}

export function imageOf(file: File): Promise<Attachment> {
  return new Promise((resolve) => {
    const reader = new FileReader();
    reader.onload = () => {
      const data = String(reader.result).split(",")[1] ?? "";
      resolve({ label: file.name, block: { type: "image", mimeType: file.type, data } });
    };
    reader.readAsDataURL(file);
  });
}

function joined(drafts: Draft[]): Draft {
  return {
    text: drafts.flatMap(({ text }) => text || []).join("\n\n"),
    mentions: drafts.flatMap(({ mentions }) => mentions),
    attachments: drafts.flatMap(({ attachments }) => attachments),
  };
}
