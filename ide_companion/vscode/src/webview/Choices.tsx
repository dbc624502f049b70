import type { Approval } from "../shared/messages";
import { send } from "./host";
import { IconButton } from "./Icon";
import { Steady } from "./Steady";

const MODIFIERS = navigator.userAgent.includes("Mac") ? "Cmd+Alt" : "Ctrl+Alt";
const KEYS: Record<string, string> = { allow_once: `${MODIFIERS}+Enter`, reject_once: `${MODIFIERS}+Backspace` };

export function Choices({ id, options, reviewable, altered }: Approval) {
  const usual = options.find((option) => option.kind === "allow_once"); // the one that the Accept key gives
  return (
    <footer class="choices">
      {altered && <p class="muted">You have altered this proposal. If you allow it, your version is written.</p>}
      <Steady key={id}>
        {options.map(({ optionId, name, kind }) => (
          <button
            type="button"
            class={optionId === usual?.optionId ? "primary" : "secondary"}
            title={options.find((option) => option.kind === kind)?.optionId === optionId ? KEYS[kind] : undefined}
            onClick={() => send({ type: "choose", id, optionId })}
          >
            {name}
          </button>
        ))}
        {reviewable && <IconButton icon="diff" label="Show the diff" onClick={() => send({ type: "review", id })} />}
      </Steady>
    </footer>
  );
}
