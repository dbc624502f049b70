/** The open conversations. They wrap in a narrow bar, so that one that needs an answer is not scrolled away. */

import type { Tab } from "../shared/messages";
import { send } from "./host";
import { Icon, IconButton } from "./Icon";

const STATUSES = {
  asking: { name: "bell-dot", label: "Needs your answer" },
  working: { name: "loading", label: "Working" },
  failed: { name: "error", label: "Failed" },
  unread: { name: "circle-filled", label: "Finished" },
};

export function Tabs({ tabs, current }: { tabs: Tab[]; current: string }) {
  if (tabs.length < 2) return null;

  function onKeyDown(event: KeyboardEvent, place: number) {
    const wanted = { ArrowLeft: place - 1, ArrowRight: (place + 1) % tabs.length, Home: 0, End: -1 }[event.key];
    const tab = tabs.at(wanted ?? place);
    if (!tab || (wanted === undefined && event.key !== "Delete")) return;
    event.preventDefault();
    send({ type: wanted === undefined ? "close" : "select" }, tab.key);
    document.getElementById(tab.key)?.focus();
  }

  return (
    <div class="tabs" role="tablist" aria-label="Conversations">
      {tabs.map(({ key, name, status }, place) => (
        <div key={key} class={`tab ${status ? `is-${status}` : ""}`} role="presentation">
          <button
            type="button"
            role="tab"
            id={key}
            title={name}
            aria-selected={key === current}
            tabIndex={key === current ? 0 : -1}
            onKeyDown={(event) => onKeyDown(event, place)}
            onAuxClick={({ button }) => button === 1 && send({ type: "close" }, key)}
            onClick={() => {
              send({ type: "select" }, key);
              document.getElementById("prompt")?.focus();
            }}
          >
            {status && <Icon {...STATUSES[status]} />}
            <span>{name}</span>
          </button>
          {key === current && (
            <IconButton icon="close" label={`Close ${name}`} onClick={() => send({ type: "close" })} />
          )}
        </div>
      ))}
    </div>
  );
}
