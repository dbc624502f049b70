import type { Approval } from "../shared/messages";
import { send } from "./host";
import { IconButton } from "./Icon";
import { Steady } from "./Steady";

export function Choices({ id, options, reviewable, altered }: Approval) {
  const usual = options.find((option) => option.kind === "allow_once"); // the one that the Accept key gives
  return (
    <footer class="choices">
      {altered && <p class="muted">You have altered this proposal. If you allow it, your version is written.</p>}
      <Steady key={id}>
        {options.map(({ optionId, name }) => (
          <button
            type="button"
            class={optionId === usual?.optionId ? "primary" : "secondary"}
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
