/** The agent's open questions: approvals, which may come with a proposal in the diff editor, and forms. */

import type * as acp from "@agentclientprotocol/sdk";
import type { Proposal, Proposals } from "../editor/proposals";
import type { Approval, Decision, FormValues, Prompt, Question } from "../shared/messages";

const NEW_TEXT = "acp-server/newText";
const EXCERPT = "acp-server/excerpt";

interface Open {
  question: Question;
  proposal?: Proposal;
  isOffered?: boolean;
  /** What the user has written in a form so far. */
  typed?: Prompt;
  /** With nothing, the question is cancelled. */
  answer(answer?: { optionId?: string; values?: FormValues }): void;
}

export class Questions {
  private readonly open = new Map<number, Open>();
  /** The calls that are running with an altered proposal. Each is told whether it was written. */
  private readonly writing = new Map<string, (written: boolean) => void>();
  private lastId = 0;

  constructor(
    private readonly proposals: Proposals,
    private readonly changed: () => void,
    private readonly giveBack: (typed: Prompt) => void,
  ) {}

  get all(): Question[] {
    return [...this.open.values()].map((open) => open.question);
  }

  get typed(): Prompt[] {
    return [...this.open.values()].flatMap(({ typed }) => (typed ? [typed] : []));
  }

  /** Whether the editor shows the proposal of the approval that a key would answer. */
  get isProposalInSight(): boolean {
    return this.oldestApproval?.proposal?.isInSight ?? false;
  }

  approve({ toolCall, options }: acp.RequestPermissionRequest, item: number, signal: AbortSignal) {
    const id = ++this.lastId;
    const proposal = this.propose(id, toolCall);
    return new Promise<acp.RequestPermissionResponse>((resolve) => {
      this.add(signal, {
        question: { type: "approval", id, item, options, reviewable: proposal !== undefined, altered: false },
        proposal,
        answer: (answer) => {
          const option = options.find((option) => option.optionId === answer?.optionId);
          const altered = option?.kind.startsWith("allow") ? proposal?.altered() : undefined;
          const isWritten = () => new Promise<boolean>((tell) => this.writing.set(toolCall.toolCallId, tell));
          void proposal?.close(altered === undefined ? undefined : isWritten);
          if (!option) return resolve({ outcome: { outcome: "cancelled" } });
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

  /** If the form goes unanswered, as after a stop, a crash or a reload, these words are given back. */
  noteTyping(id: number, text: string): void {
    const open = this.open.get(id);
    if (open) open.typed = text ? [{ type: "text", text }] : undefined;
    this.changed();
  }

  answer(id: number, answer?: Parameters<Open["answer"]>[0]): void {
    const open = this.open.get(id);
    if (!open) return;
    this.open.delete(id);
    if (!answer && open.typed) this.giveBack(open.typed);
    open.answer(answer);
    this.proposals.answers.disturb();
    this.changed();
  }

  /** Answer an approval, by default the oldest, for this once only. */
  decide(verdict: Decision, id?: number): void {
    const approval = this.approvals.find((open) => open.id === (id ?? open.id));
    const kind = verdict === "accepted" ? "allow_once" : "reject_once";
    const option = approval?.options.find((option) => option.kind === kind);
    if (approval && option) this.answer(approval.id, option);
  }

  /** Open the oldest approval's proposal, once. The others wait, so that the keys answer the one in sight. */
  offerProposal(): void {
    const oldest = this.oldestApproval;
    if (!oldest || oldest.isOffered) return;
    oldest.isOffered = true;
    void oldest.proposal?.offer();
  }

  async review(id: number): Promise<void> {
    const open = this.open.get(id);
    if (!open) return;
    open.isOffered = true;
    await open.proposal?.reveal();
  }

  callUpdated({ toolCallId, status }: acp.ToolCallUpdate): void {
    if (status !== "completed" && status !== "failed") return;
    this.writing.get(toolCallId)?.(status === "completed");
    this.writing.delete(toolCallId);
  }

  cancelAll(): void {
    for (const id of this.open.keys()) this.answer(id);
    for (const toolCallId of this.writing.keys()) this.callUpdated({ toolCallId, status: "failed" });
  }

  private get oldestApproval(): Open | undefined {
    return [...this.open.values()].find(({ question }) => question.type === "approval");
  }

  private get approvals(): Approval[] {
    return this.all.filter((question) => question.type === "approval");
  }

  /** Only a whole edit takes the user's alterations. Those typed into an excerpt or a rewind's preview would be lost. */
  private propose(id: number, { kind, content, _meta }: acp.ToolCallUpdate): Proposal | undefined {
    const [diff, ...others] = content?.filter((content) => content.type === "diff") ?? [];
    if (kind !== "edit" || !diff || others.length || _meta?.[EXCERPT]) return undefined;
    return this.proposals.create({
      path: diff.path,
      before: diff.oldText ?? "",
      after: diff.newText,
      onVerdict: (verdict) => verdict !== "dismissed" && this.decide(verdict, id),
      onAltered: (altered) => {
        const open = this.open.get(id);
        if (open?.question.type === "approval") open.question = { ...open.question, altered };
        this.changed();
      },
    });
  }

  private add(signal: AbortSignal, open: Open): void {
    this.open.set(open.question.id, open);
    signal.addEventListener("abort", () => this.answer(open.question.id));
    this.proposals.answers.disturb();
    this.changed();
  }
}
