/** Where the user writes a prompt. */

import { useLayoutEffect, useRef, useState } from "preact/hooks";
import type { Attachment, State } from "../shared/messages";
import { Controls } from "./Controls";
import { draft, send, useMessages } from "./host";
import { IconButton } from "./Icon";
import { blocksOf, type Suggestion, useSuggestions } from "./suggestions";

export function Composer({ state }: { state: State }) {
  const input = useRef<HTMLTextAreaElement>(null);
  const mentioned = useRef(new Map<string, Attachment["block"]>());
  const lastSent = useRef("");
  const [text, setText] = useState(draft.load);
  const [attachments, setAttachments] = useState<Attachment[]>([]);
  /** The text before the cursor, while completion is wanted. */
  const [completing, setCompleting] = useState("");
  const [selected, setSelected] = useState(0);
  const suggestions = useSuggestions(completing, state.commands);
  const suggestion = suggestions[selected];
  const canSend = text.trim() !== "" && !state.obstacle && !state.starting;

  const attach = (attachment: Attachment) => setAttachments((old) => [...old, attachment]);
  useMessages((message) => {
    if (message.type === "attach") attach(message.attachment);
    if (message.type === "attach" || message.type === "focus") input.current?.focus();
  });
  useLayoutEffect(() => document.getElementById("suggestion")?.scrollIntoView({ block: "nearest" }), [selected]);

  function edit(next: string, beforeCursor = "") {
    setText(next);
    draft.save(next);
    setCompleting(beforeCursor);
    setSelected(0);
  }

  function complete({ word, file }: Suggestion) {
    if (!input.current) return;
    if (file) mentioned.current.set(word, file.block);
    input.current.setRangeText(`${word} `, completing.search(/\S*$/), completing.length, "end");
    edit(input.current.value);
  }

  function submit() {
    if (!canSend) return;
    const blocks = blocksOf(text.trim(), mentioned.current);
    for (const { block } of attachments) blocks.push({ type: "text", text: " " }, block);
    send({ type: "prompt", blocks });
    lastSent.current = text;
    setAttachments([]);
    edit("");
  }

  function actionFor({ key, shiftKey }: KeyboardEvent): (() => void) | undefined {
    if (shiftKey) return undefined;
    if (suggestion) {
      const move = (by: number) => () => setSelected((selected + by + suggestions.length) % suggestions.length);
      if (key === "ArrowDown" || key === "ArrowUp") return move(key === "ArrowDown" ? 1 : -1);
      if (key === "Escape") return () => setCompleting("");
      const typedOut = !suggestion.file && suggestion.word === text;
      if (key === "Tab" || (key === "Enter" && !typedOut)) return () => complete(suggestion);
    }
    if (key === "Enter") return submit;
    if (key === "Escape" && state.busy) return () => send({ type: "stop" });
    return key === "ArrowUp" && !text ? () => edit(lastSent.current) : undefined;
  }

  function onKeyDown(event: KeyboardEvent) {
    const action = event.isComposing || event.altKey ? undefined : actionFor(event);
    if (action) event.preventDefault();
    action?.();
  }

  function onPaste({ clipboardData }: ClipboardEvent) {
    for (const file of clipboardData?.files ?? []) if (file.type.startsWith("image/")) void imageOf(file).then(attach);
  }

  return (
    <div class="composer">
      {suggestions.length > 0 && (
        <div class="suggestions" id="suggestions" role="listbox">
          {suggestions.map((offered) => (
            <div
              role="option"
              tabIndex={-1}
              id={offered === suggestion ? "suggestion" : undefined}
              aria-selected={offered === suggestion}
              onMouseDown={(event) => {
                event.preventDefault();
                complete(offered);
              }}
            >
              {offered.name} <span>{offered.detail}</span>
            </div>
          ))}
        </div>
      )}
      {attachments.map((attachment) => (
        <span class="chip">
          {attachment.label}
          <IconButton
            icon="close"
            label={`Remove ${attachment.label}`}
            onClick={() => setAttachments(attachments.filter((other) => other !== attachment))}
          />
        </span>
      ))}
      <textarea
        ref={input}
        value={text}
        aria-label="Prompt"
        aria-controls="suggestions"
        aria-activedescendant={suggestion && "suggestion"}
        placeholder={state.busy ? "Add to the request, or Esc to stop" : "Ask, or describe a change"}
        onInput={({ currentTarget: { value, selectionStart } }) => edit(value, value.slice(0, selectionStart))}
        onKeyDown={onKeyDown}
        onPaste={onPaste}
        onClick={() => setCompleting("")}
        onBlur={() => setCompleting("")}
      />
      <Controls state={state} canSend={canSend} onSend={submit} />
    </div>
  );
}

function imageOf(file: File): Promise<Attachment> {
  return new Promise((resolve) => {
    const reader = new FileReader();
    reader.onload = () => {
      const data = String(reader.result).split(",")[1] ?? "";
      resolve({ label: file.name, block: { type: "image", mimeType: file.type, data } });
    };
    reader.readAsDataURL(file);
  });
}
