import type { ChangesSummary } from "../shared/messages";
import { send } from "./host";
import { Icon } from "./Icon";

export function ChangesBar({ files, added, removed, drafted }: ChangesSummary) {
  return (
    <button type="button" class="changes" onClick={() => send({ type: "reviewChanges" })}>
      <Icon name="diff-multiple" />
      <span class="what">{`${files} ${files === 1 ? "file" : "files"} ${drafted ? "drafted" : "changed"}`}</span>{" "}
      <ins>+{added}</ins> <del>−{removed}</del> <span class="link">Review</span>
    </button>
  );
}
