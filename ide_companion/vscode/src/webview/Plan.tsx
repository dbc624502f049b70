import type { State } from "../shared/messages";
import { Icon } from "./Icon";

const STATUSES = {
  pending: { name: "circle-large", label: "To do" },
  in_progress: { name: "arrow-circle-right", label: "In progress" },
  completed: { name: "pass", label: "Done" },
};

export function Plan({ entries }: { entries: State["plan"] }) {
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
      <ol>
        {entries.map(({ content, status }) => (
          <li class={`row ${status}`}>
            <Icon {...STATUSES[status]} /> {content}
          </li>
        ))}
      </ol>
    </details>
  );
}
