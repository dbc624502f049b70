/** A conversation's prompts and their turns. A prompt ends up in the agent's log, or back in the user's hands. */

import type * as acp from "@agentclientprotocol/sdk";
import { messageOf } from "../shared/errors";
import type { Prompt, State } from "../shared/messages";
import { type Agent, needsSignIn } from "./agent";
import { type Ending, endingOf } from "./endings";
import { signedOut } from "./obstacles";
import type { Transcript } from "./transcript";

const RETRY = { "acp-server/retry": true };
const STEERING = { steering: { idleBehavior: "promptRequired" } };

export interface SavedTurns {
  unconfirmed: Prompt[];
  returned: Prompt[];
  /** What ended the turn that was running, as the start of a sentence. */
  interruption?: string;
}

interface Session {
  readonly agent: Agent | undefined;
  readonly isOpen: boolean;
  readonly transcript: Transcript;
  readonly state: State;
  obstacle: State["obstacle"];
  request<Reply>(method: string, params: object): Promise<Reply>;
}

export class Turns {
  /** Every prompt in the transcript. A changed one is a new array. */
  prompts: Prompt[] = [];
  /** Prompts and answers that never reached the agent, until the prompt box takes them back. */
  readonly returned: Prompt[];
  /** Whether the last turn ended in a way that a retry could mend. */
  failed = false;
  /** Whether that failure was for want of access to the model. */
  needsSignIn = false;
  private running: Promise<void> | undefined;
  /** Prompts that were sent, and that the agent may not have logged. */
  private unconfirmed: Prompt[];
  private interruption: string | undefined;
  private replayedId: string | null | undefined;
  /** The transcript's length just after the last ending. */
  private endedAt = -1;

  constructor(
    private readonly session: Session,
    private readonly changed: () => void,
    saved?: SavedTurns,
  ) {
    this.unconfirmed = saved?.unconfirmed ?? [];
    this.returned = saved?.returned ?? [];
    this.interruption = saved?.interruption;
  }

  get busy(): boolean {
    return this.running !== undefined;
  }

  get isEmpty(): boolean {
    return !this.prompts.length && !this.unconfirmed.length && !this.returned.length;
  }

  /** As it would be found if the window went now. */
  get saved(): SavedTurns {
    const interruption = this.busy ? "The window was reloaded or closed" : this.interruption;
    return { unconfirmed: this.unconfirmed, returned: this.returned, interruption };
  }

  /** Start a turn, or join the one that is running. */
  async send(prompt: Prompt): Promise<void> {
    if (!this.session.isOpen) {
      this.returned.push(prompt);
      return this.changed();
    }
    if (this.failed) this.unconfirmed = []; // the user has moved on
    this.unconfirmed.push(prompt);
    this.prompts.push(prompt);
    this.session.transcript.addPrompt(prompt);
    this.changed();
    if (this.running && (await this.steer(prompt))) return;
    while (this.running) await this.running;
    if (this.session.isOpen && this.unconfirmed.includes(prompt)) await this.run({ prompt });
  }

  /** The agent takes the failed turn up where it stopped, and uses the prompt only if it no longer has it. */
  async retry(): Promise<void> {
    const prompt = this.prompts.at(-1);
    if (prompt && this.failed) await this.run({ prompt, _meta: RETRY });
  }

  interrupt(how: string): void {
    if (this.busy) this.interruption = how;
  }

  beforeReplay(): void {
    this.prompts = [];
    this.failed = false;
    this.replayedId = undefined;
    this.endedAt = -1;
  }

  replayPrompt({ content, messageId }: acp.ContentChunk): void {
    const { transcript } = this.session;
    const goesOn = messageId === this.replayedId && transcript.items.at(-1)?.type === "user";
    const prompt = [...((goesOn && this.prompts.pop()) || []), content];
    if (goesOn) transcript.items.pop();
    transcript.addPrompt(prompt);
    this.prompts.push(prompt);
    this.replayedId = messageId;
    this.failed = false;
  }

  end({ outcome, message, needsSignIn = false }: Ending): void {
    const { transcript } = this.session;
    this.failed = outcome !== "stopped";
    this.needsSignIn = needsSignIn;
    transcript.add(this.failed ? "error" : "note", message);
    this.endedAt = transcript.items.length;
  }

  /** Say what became of a turn that was cut off, and hand back each prompt that the log lacks. */
  afterReplay(): void {
    const { items } = this.session.transcript;
    const logged = this.prompts.slice(-this.unconfirmed.length).map(wordsOf);
    const lost = this.unconfirmed.filter((prompt) => !logged.includes(wordsOf(prompt)));
    const hadBegun = !lost.length || lost.length < this.unconfirmed.length;
    if (this.interruption && hadBegun && this.prompts.length) {
      if (this.endedAt === items.length) items.pop(); // the agent cannot know why it was ended
      this.end({ outcome: "interrupted", message: `${this.interruption} before this turn had finished.` });
    }
    this.failed &&= this.endedAt === items.length; // or else a retry has mended it
    this.returned.push(...lost);
    this.unconfirmed = [];
    this.interruption = undefined;
  }

  private async run(request: { prompt: Prompt; _meta?: object }): Promise<void> {
    this.failed = false;
    this.running = this.take(request).finally(() => {
      this.running = undefined;
      this.session.transcript.failUnfinishedCards();
      this.changed();
    });
    this.changed();
    await this.running;
  }

  private async take(request: { prompt: Prompt }): Promise<void> {
    const { session } = this;
    try {
      const { stopReason } = await session.request<acp.PromptResponse>("session/prompt", request);
      if (session.isOpen) this.confirm(request.prompt);
      if (stopReason === "cancelled") this.end({ outcome: "stopped", message: "Stopped." });
    } catch (error) {
      if (!session.isOpen) {
        this.interruption ??= "The agent stopped";
        return;
      }
      if (needsSignIn(error)) session.obstacle = signedOut(messageOf(error));
      else this.end(endingOf(error));
    }
  }

  /** False if the prompt needs a turn of its own, as a slash command does. */
  private async steer(prompt: Prompt): Promise<boolean> {
    const { session, running } = this;
    const word = wordsOf(prompt).split(/\s/)[0];
    if (!session.agent?.steers || session.state.commands.some(({ name }) => word === `/${name}`)) return false;
    const reply = session.request<{ outcome: string }>("_session/steering", { prompt, _meta: STEERING });
    if (!(await reply.then(({ outcome }) => outcome === "injected").catch(() => false))) return false;
    await running;
    if (session.isOpen) this.confirm(prompt);
    return true;
  }

  private confirm(prompt: Prompt): void {
    this.unconfirmed = this.unconfirmed.filter((other) => other !== prompt);
  }
}

/** What the user typed, which a replay gives back as it was. */
function wordsOf(prompt: Prompt): string {
  return prompt.map((block) => (block.type === "text" ? block.text : "")).join("");
}
