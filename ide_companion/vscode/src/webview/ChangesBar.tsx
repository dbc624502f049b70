import type { ChangesSummary } from "../shared/messages";
import { Counts } from "./Counts";
import { send } from "./host";
import { Icon } from "./Icon";

export function ChangesBar({ files, added, removed, verb }: ChangesSummary) {
  return (
    <button type="button" class="changes" onClick={() => send({ type: "reviewChanges" })}>
      <Icon name="diff-multiple" />
      <span class="what">{`${files} ${files === 1 ? "file" : "files"} ${verb}`}</span>
      <Counts added={added} removed={removed} /> <span class="link">Review</span>
    </button>
  );
}
