/** The agent's open questions: approvals, which may come with a diff to review, and forms. */

import type * as acp from "@agentclientprotocol/sdk";
import type { Review, Reviews } from "../editor/reviews";
import type { FormValues, Question } from "../shared/messages";

const NEW_TEXT = "acp-server/newText";
const EXCERPT = "acp-server/excerpt";

interface Open {
  question: Question;
  review?: Review;
  /** With nothing, the question is cancelled. */
  answer(answer?: { optionId?: string; values?: FormValues }): void;
}

export class Questions {
  private readonly open = new Map<number, Open>();
  private lastId = 0;

  constructor(
    private readonly reviews: Reviews,
    private readonly changed: () => void,
  ) {}

  get all(): Question[] {
    return [...this.open.values()].map((open) => open.question);
  }

  approve(request: acp.RequestPermissionRequest, item: number, signal: AbortSignal) {
    const id = ++this.lastId;
    const [diff, ...others] = request.toolCall.content?.filter((content) => content.type === "diff") ?? [];
    // Only a whole edit takes the user's alterations. Those typed into an excerpt or a rewind's preview would be lost.
    const review =
      request.toolCall.kind === "edit" && diff && !others.length && !request.toolCall._meta?.[EXCERPT]
        ? this.reviews.create(diff.path, diff.oldText ?? "", diff.newText, (verdict) => {
            if (verdict !== "dismissed") this.decide(verdict, id);
          })
        : undefined;
    void review?.show();
    return new Promise<acp.RequestPermissionResponse>((resolve) => {
      this.add(signal, {
        question: { type: "approval", id, item, options: request.options, reviewable: review !== undefined },
        review,
        answer(answer) {
          const option = request.options.find((option) => option.optionId === answer?.optionId);
          if (!option) return resolve({ outcome: { outcome: "cancelled" } });
          const altered = option.kind.startsWith("allow") ? review?.altered() : undefined;
          const meta = altered === undefined ? {} : { _meta: { [NEW_TEXT]: altered } };
          resolve({ outcome: { outcome: "selected", optionId: option.optionId, ...meta } });
        },
      });
    });
  }

  fillIn(message: string, schema: acp.ElicitationSchema, signal: AbortSignal) {
    return new Promise<acp.CreateElicitationResponse>((resolve) => {
      this.add(signal, {
        question: { type: "form", id: ++this.lastId, message, schema },
        answer(answer) {
          if (answer?.values) resolve({ action: "accept", content: answer.values });
          else resolve({ action: answer ? "decline" : "cancel" });
        },
      });
    });
  }

  answer(id: number, answer?: Parameters<Open["answer"]>[0]): void {
    const open = this.open.get(id);
    if (!open) return;
    this.open.delete(id);
    open.answer(answer);
    void open.review?.close();
    this.changed();
  }

  /** Answer an approval, by default the oldest, for this once only. */
  decide(verdict: "accepted" | "rejected", id?: number): void {
    const approval = this.all.filter((open) => open.type === "approval").find((open) => open.id === (id ?? open.id));
    const kind = verdict === "accepted" ? "allow_once" : "reject_once";
    const option = approval?.options.find((option) => option.kind === kind);
    if (approval && option) this.answer(approval.id, option);
  }

  async review(id: number): Promise<void> {
    await this.open.get(id)?.review?.show();
  }

  cancelAll(): void {
    for (const id of this.open.keys()) this.answer(id);
  }

  private add(signal: AbortSignal, open: Open): void {
    this.open.set(open.question.id, open);
    signal.addEventListener("abort", () => this.answer(open.question.id));
    this.changed();
  }
}
