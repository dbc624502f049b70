/** One conversation: its ACP session, and all that the view shows of it. It outlives the session and the agent. */

import * as acp from "@agentclientprotocol/sdk";
import type { Proposals } from "../editor/proposals";
import { messageOf } from "../shared/errors";
import { type Draft, isBlank, NO_DRAFT, type Obstacle, type State } from "../shared/messages";
import type { Agent } from "./agent";
import { endingIn } from "./endings";
import { currentName, type Picker, pick, pickersOf } from "./pickers";
import { Questions } from "./questions";
import { Transcript } from "./transcript";
import { type SavedTurns, Turns } from "./turns";

const NOT_FOUND = -32002;
const SET = "session/set_config_option";
const WORKTREE = "acp-server/worktree";

export interface SavedConversation {
  id?: string;
  title?: string;
  draft: Draft;
  choices: Record<string, string>;
  turns: SavedTurns;
}

export class Conversation {
  /** Names it to the page, since a conversation has no `id` before its session has opened. */
  readonly key = crypto.randomUUID();
  readonly questions: Questions;
  readonly turns: Turns;
  id: string | undefined;
  title: string | undefined;
  /** Where its relative paths start, if `-w` has moved it out of the workspace's first folder. */
  worktree: string | undefined;
  draft: Draft;
  transcript = new Transcript();
  starting = false;
  obstacle: Obstacle | undefined;
  /** The process in which its session is open. */
  agent: Agent | undefined;
  private pickers: Picker[] = [];
  /** What the user chose in the pickers. The agent stores it only with the first prompt. */
  private choices: Record<string, string>;
  private shown: Pick<State, "plan" | "commands" | "usage"> = { plan: [], commands: [] };
  /** Updates for a new session can be handled before the reply that names it. */
  private early: acp.SessionNotification[] | undefined;

  constructor(
    proposals: Proposals,
    private readonly changed: () => void,
    saved: Partial<SavedConversation> = {},
  ) {
    this.id = saved.id;
    this.title = saved.title;
    this.draft = saved.draft ?? NO_DRAFT;
    this.choices = saved.choices ?? {};
    this.questions = new Questions(proposals, changed, (prompt) => this.turns.returned.push(prompt));
    this.turns = new Turns(this, changed, saved.turns);
  }

  get isOpen(): boolean {
    return this.agent?.connected === true;
  }

  /** Nothing would be lost with it. */
  get isBlank(): boolean {
    return !this.title && this.turns.isEmpty && isBlank(this.draft);
  }

  get name(): string {
    return this.title ?? "New conversation";
  }

  get state(): State {
    const { starting, obstacle, turns } = this;
    const pickers = this.pickers.map((picker) => ({ id: picker.id, name: picker.name, current: currentName(picker) }));
    const failure = turns.failed && this.isOpen && !obstacle ? { needsSignIn: turns.needsSignIn } : undefined;
    return { ...this.shown, starting, obstacle, pickers, failure, busy: turns.busy, questions: this.questions.all };
  }

  get saved(): SavedConversation {
    const { id, title, draft, choices } = this;
    const turns = this.turns.saved;
    return { id, title, draft, choices, turns: { ...turns, returned: [...turns.returned, ...this.questions.typed] } };
  }

  /** Ask the agent something about this session. */
  async request<Reply>(method: string, params: object = {}): Promise<Reply> {
    if (!this.agent?.connected) throw new Error("The conversation is not open. The chat says why.");
    return this.agent.rpc.request<Reply>(method, { sessionId: this.id, ...params });
  }

  async open(agent: Agent, request: acp.NewSessionRequest): Promise<void> {
    this.transcript = new Transcript();
    this.shown = { plan: [], commands: [] };
    this.turns.beforeReplay();
    const stored = await this.load(agent, request);
    const session = stored ?? (await this.create(agent, request));
    const worktree = session._meta?.[WORKTREE];
    this.worktree = typeof worktree === "string" ? worktree : undefined;
    this.configure(session.configOptions);
    if (stored) this.choices = {};
    else await this.chooseAgain(agent);
    this.agent = agent;
    this.turns.afterReplay();
  }

  /** The process has gone, and the session with it. `how` begins a sentence. */
  lose(how: string): void {
    this.agent = undefined;
    this.turns.interrupt(how);
    this.questions.cancelAll();
  }

  async close(): Promise<void> {
    await this.stop();
    const { agent, id } = this;
    this.agent = undefined;
    if (id && agent?.connected && agent.capabilities.sessionCapabilities?.close) {
      await agent.rpc.request("session/close", { sessionId: id });
    }
  }

  async stop(): Promise<void> {
    const { agent, id } = this;
    if (id && agent?.connected && this.turns.busy) await agent.rpc.notify("session/cancel", { sessionId: id });
    this.questions.cancelAll();
  }

  edit(draft: Partial<Draft>): void {
    this.draft = { ...this.draft, ...draft };
    this.changed();
  }

  async choose(configId: string): Promise<void> {
    const picker = this.pickers.find((picker) => picker.id === configId);
    const value = picker && (await pick(picker));
    if (value === undefined) return;
    this.configure((await this.request<acp.SetSessionConfigOptionResponse>(SET, { configId, value })).configOptions);
    if (!this.turns.prompts.length) this.choices[configId] = value;
  }

  /** Take the update if it is this session's. */
  hear(notification: acp.SessionNotification): void {
    if (this.early) this.early.push(notification);
    else if (notification.sessionId === this.id) this.update(notification.update);
  }

  /** Undefined if there is nothing to load. A session is stored from its first prompt on. */
  private async load(agent: Agent, request: acp.NewSessionRequest): Promise<acp.LoadSessionResponse | undefined> {
    try {
      return this.id ? await agent.rpc.request("session/load", { ...request, sessionId: this.id }) : undefined;
    } catch (error) {
      if (!(error instanceof acp.RequestError && error.code === NOT_FOUND)) throw error;
      if (this.title)
        this.transcript.add("error", `“${this.title}” is no longer stored, so this is a new conversation.`);
      this.id = this.title = undefined;
      return undefined;
    }
  }

  private async create(agent: Agent, request: acp.NewSessionRequest): Promise<acp.NewSessionResponse> {
    const early: acp.SessionNotification[] = [];
    this.early = early;
    try {
      const reply = await agent.rpc.request("session/new", request);
      this.id = reply.sessionId;
      return reply;
    } finally {
      this.early = undefined;
      for (const notification of early) this.hear(notification);
    }
  }

  /** A choice that is no longer offered, as after another sign-in, is left as the agent has it. */
  private async chooseAgain(agent: Agent): Promise<void> {
    for (const [configId, value] of Object.entries(this.choices)) {
      const offered = this.pickers.find(({ id }) => id === configId)?.choices.some((choice) => choice.value === value);
      if (!offered) continue;
      const reply = agent.rpc.request<acp.SetSessionConfigOptionResponse>(SET, { sessionId: this.id, configId, value });
      await reply.then(
        ({ configOptions }) => this.configure(configOptions),
        (error) => this.transcript.add("error", messageOf(error)),
      );
    }
  }

  private configure(options: acp.SessionConfigOption[] | null | undefined): void {
    this.pickers = pickersOf(options ?? []);
    this.changed();
  }

  private update(update: acp.SessionUpdate): void {
    switch (update.sessionUpdate) {
      case "user_message_chunk":
        this.turns.replayPrompt(update);
        break;
      case "agent_message_chunk": {
        const ending = endingIn(update._meta);
        if (ending) this.turns.end(ending);
        else this.transcript.append("agent", update);
        break;
      }
      case "agent_thought_chunk":
        this.transcript.append("thought", update);
        break;
      case "tool_call":
      case "tool_call_update":
        this.transcript.updateCard(update, update.sessionUpdate === "tool_call");
        this.questions.callUpdated(update);
        break;
      case "plan":
        this.shown.plan = update.entries;
        break;
      case "available_commands_update":
        this.shown.commands = update.availableCommands;
        break;
      case "usage_update":
        this.shown.usage = { used: update.used, size: update.size, cost: update.cost };
        break;
      case "config_option_update":
        this.configure(update.configOptions);
        break;
      case "session_info_update":
        if (update.title !== undefined) this.title = update.title || undefined;
        break;
    }
    this.changed();
  }
}
