/** The row under the prompt: pickers, the context meter, and Send or Stop. */

import type { State } from "../shared/messages";
import { send } from "./host";
import { Icon, IconButton } from "./Icon";

export function Controls({ state, canSend, onSend }: { state: State; canSend: boolean; onSend(): void }) {
  return (
    <div class="controls">
      <div class="pickers">
        {state.pickers.map(({ id, name, current }) => (
          <button
            type="button"
            class="quiet"
            title={name}
            aria-haspopup="listbox"
            onClick={() => send({ type: "pick", id })}
          >
            <span>{current}</span>
            <Icon name="chevron-down" />
          </button>
        ))}
      </div>
      {state.usage && state.usage.size > 0 && <Meter {...state.usage} />}
      {state.usage?.cost && <Cost {...state.usage.cost} />}
      {state.busy && <IconButton icon="stop-circle" label="Stop" onClick={() => send({ type: "stop" })} />}
      {(canSend || !state.busy) && <IconButton icon="send" label="Send" disabled={!canSend} onClick={onSend} />}
    </div>
  );
}

function Cost({ amount, currency }: { amount: number; currency: string }) {
  const money = (amount: number, maximumFractionDigits: number) =>
    amount.toLocaleString(undefined, { style: "currency", currency, maximumFractionDigits });
  return (
    <span class="meter cost muted" title={`This conversation has cost about ${money(amount, 4)}`}>
      {amount > 0 && amount < 0.01 ? `<${money(0.01, 2)}` : money(amount, 2)}
    </span>
  );
}

function Meter({ used, size }: { used: number; size: number }) {
  const percent = Math.min(100, Math.ceil((100 * used) / size));
  const label = `Context: ${used.toLocaleString()} of ${size.toLocaleString()} tokens`;
  return (
    <span class="meter muted" title={label}>
      <svg viewBox="0 0 16 16" role="img" aria-label={label}>
        <circle cx="8" cy="8" r="6" />
        <circle cx="8" cy="8" r="6" pathLength="100" stroke-dasharray={`${percent} 100`} />
      </svg>
      {percent}%
    </span>
  );
}
