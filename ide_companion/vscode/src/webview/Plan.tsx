import { useLayoutEffect, useRef } from "preact/hooks";
import type { State } from "../shared/messages";
import { Icon } from "./Icon";
import { isInSight, scrollToStart } from "./scrolling";

const STATUSES = {
  pending: { name: "circle-large", label: "To do" },
  in_progress: { name: "arrow-circle-right", label: "In progress" },
  completed: { name: "pass", label: "Done" },
};

export function Plan({ entries }: { entries: State["plan"] }) {
  const list = useRef<HTMLOListElement>(null);
  const current = entries.findIndex((entry) => entry.status === "in_progress");
  useLayoutEffect(() => {
    const step = list.current?.children[current];
    if (step && list.current && !isInSight(step, list.current)) scrollToStart(step, list.current);
  }, [current]);
  if (!entries.length) return null;
  const done = entries.filter((entry) => entry.status === "completed").length;
  return (
    <details class="plan" open={done < entries.length}>
      <summary class="row">
        <Icon name="chevron-right" /> Plan
        <span class="muted">
          {done} of {entries.length}
        </span>
      </summary>
      <ol ref={list}>
        {entries.map(({ content, status }) => (
          <li class={`row ${status}`}>
            <Icon {...STATUSES[status]} /> {content}
          </li>
        ))}
      </ol>
    </details>
  );
}
