/** Where the user writes a prompt. */

import type * as acp from "@agentclientprotocol/sdk";
import { useLayoutEffect, useMemo, useRef, useState } from "preact/hooks";
import { sourceOf } from "../shared/blocks";
import { isBlank, NO_DRAFT, type Prompt, type State } from "../shared/messages";
import { Controls } from "./Controls";
import { imageOf, promptOf, useDraft } from "./draft";
import { send, useMessages } from "./host";
import { IconButton } from "./Icon";
import { useRecall } from "./recall";
import { type Suggestion, useSuggestions } from "./suggestions";

/** Until it is `ready`, the draft is on its way, and would replace what was typed. */
export function Composer({ state, prompts, ready }: { state: State; prompts: Prompt[]; ready: boolean }) {
  const input = useRef<HTMLTextAreaElement>(null);
  const { draft, change, attach } = useDraft();
  const { text, mentions, attachments } = draft;
  const recall = useRecall(prompts, draft, change);
  /** The text before the cursor, while completion is wanted. */
  const [completing, setCompleting] = useState("");
  const [selected, setSelected] = useState(0);
  const suggestions = useSuggestions(completing, state.commands);
  const suggestion = suggestions[selected];
  const canSend = !isBlank(draft) && !state.obstacle && !state.starting;

  useMessages((message) => {
    if (message.type === "attach" || message.type === "focus") input.current?.focus();
  });
  useLayoutEffect(() => document.getElementById("suggestion")?.scrollIntoView({ block: "nearest" }), [selected]);

  function edit(next: string, beforeCursor = "") {
    change({ text: next });
    setCompleting(beforeCursor);
    setSelected(0);
  }

  function complete({ word, file }: Suggestion) {
    if (!input.current) return;
    if (file) change({ mentions: [...mentions, file] });
    input.current.setRangeText(`${word} `, completing.search(/\S*$/), completing.length, "end");
    edit(input.current.value);
  }

  function submit() {
    if (!canSend) return;
    send({ type: "prompt", blocks: promptOf(draft) });
    change(NO_DRAFT);
    setCompleting("");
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
    if (!input.current || (key !== "ArrowUp" && key !== "ArrowDown")) return undefined;
    return recall(key === "ArrowUp" ? -1 : 1, input.current);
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
          {attachment.block.type === "image" && <Thumbnail {...attachment.block} />}
          {attachment.label}
          <IconButton
            icon="close"
            label={`Remove ${attachment.label}`}
            onClick={() => change({ attachments: attachments.filter((other) => other !== attachment) })}
          />
        </span>
      ))}
      <textarea
        ref={input}
        id="prompt"
        value={text}
        readOnly={!ready}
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

function Thumbnail(image: acp.ImageContent) {
  return useMemo(() => <img src={sourceOf(image)} alt="" />, [image.data]);
}
