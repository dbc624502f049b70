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
    const steps = list.current;
    const step = steps?.children[current];
    if (!steps || !step) return undefined;
    // It is also called once at the start.
    const resizes = new ResizeObserver(() => isInSight(step, steps) || scrollToStart(step, steps));
    resizes.observe(steps);
    return () => resizes.disconnect();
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
