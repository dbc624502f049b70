/** The open conversations, and the agent that they share: starting it, and what to show when that fails. */

import * as vscode from "vscode";
import { type Buffers, folders } from "../editor/buffers";
import type { Proposals } from "../editor/proposals";
import { messageOf } from "../shared/errors";
import type { Obstacle, Prompt } from "../shared/messages";
import { Agent, needsSignIn } from "./agent";
import { createClient } from "./client";
import { commandName, findCommand, settings } from "./command";
import { Conversation, type SavedConversation } from "./conversation";
import type { SavedGateway } from "./gateway";
import * as obstacles from "./obstacles";

export interface ChatServices {
  version: string;
  gateway: SavedGateway;
  buffers: Buffers;
  proposals: Proposals;
  log: vscode.LogOutputChannel;
  variables(): Record<string, string>;
}

export interface SavedChat {
  conversations: SavedConversation[];
  current: number;
}

export class Chat implements vscode.Disposable {
  private readonly changes = new vscode.EventEmitter<void>();
  private readonly switches = new vscode.EventEmitter<void>();
  private readonly fileChanges = new vscode.EventEmitter<Conversation>();
  /** Anything that the chat shows has changed. */
  readonly onChange = this.changes.event;
  /** `conversations` or `current` has changed, or a conversation's session has opened. */
  readonly onSwitch = this.switches.event;
  /** A conversation's list of changed files is out of date. */
  readonly onFilesChanged = this.fileChanges.event;
  /** There is always one. Its session opens when it is first needed. */
  conversations: Conversation[];
  current: Conversation;
  agent: Agent | undefined;
  /** Sessions open one at a time, and not while the agent is restarting. */
  private queue = Promise.resolve();

  constructor(
    private readonly services: ChatServices,
    saved?: SavedChat,
  ) {
    this.conversations = saved?.conversations.map((conversation) => this.create(conversation)) ?? [];
    this.current = this.conversations[saved?.current ?? 0] ?? this.create();
    if (!this.conversations.includes(this.current)) this.conversations.push(this.current);
  }

  get saved(): SavedChat {
    const conversations = this.conversations.map((conversation) => conversation.saved);
    return { conversations, current: this.conversations.indexOf(this.current) };
  }

  get busy(): boolean {
    return this.conversations.some((conversation) => conversation.turns.busy);
  }

  /** The conversations that need an answer. */
  get waiting(): Conversation[] {
    return this.conversations.filter((conversation) => conversation.questions.all.length);
  }

  /** Open the conversation's session if it is not open. A failure becomes its obstacle. */
  started(conversation = this.current): Promise<void> {
    if (conversation.isOpen || conversation.starting) return this.queue;
    conversation.starting = true;
    conversation.obstacle = undefined;
    this.changes.fire();
    this.queue = this.queue.then(async () => {
      conversation.obstacle = await this.tryToOpen(conversation);
      conversation.starting = false;
      this.switched();
    });
    return this.queue;
  }

  /** Go to a past conversation, or a new one. The others go on. */
  open(past?: { id: string; title?: string }): Promise<void> {
    const blank = this.conversations.find((conversation) => conversation.isBlank);
    const existing = past ? this.conversations.find(({ id }) => id === past.id) : blank;
    if (existing) return this.select(existing);
    const opened = this.create(past);
    this.conversations.push(opened);
    const opening = this.select(opened);
    if (blank) void this.close(blank);
    return opening;
  }

  select(conversation: Conversation): Promise<void> {
    this.current = conversation;
    this.switched();
    return this.started();
  }

  /** Go to the conversation this many places on, round the end if need be. */
  step(by: 1 | -1): Promise<void> {
    const place = (this.conversations.indexOf(this.current) + by) % this.conversations.length;
    return this.select(this.conversations.at(place) ?? this.current);
  }

  /** This stops its turn. It stays among the past conversations. */
  close(conversation: Conversation): Promise<void> {
    const place = this.conversations.indexOf(conversation);
    this.conversations = this.conversations.filter((other) => other !== conversation);
    if (!this.conversations.length) this.conversations.push(this.create());
    const neighbour = this.conversations[place] ?? this.conversations[place - 1];
    const closing = this.closeSession(conversation);
    if (conversation === this.current && neighbour) void this.select(neighbour);
    else this.switched();
    return closing;
  }

  async prompt(prompt: Prompt, conversation = this.current): Promise<void> {
    if (!conversation.isOpen) await this.started(conversation);
    await conversation.turns.send(prompt);
  }

  /** Open the idle conversations' sessions anew, as after signing in. */
  async reopen(): Promise<void> {
    await Promise.all(this.conversations.filter(({ turns }) => !turns.busy).map((idle) => this.closeSession(idle)));
    await this.started();
  }

  /** A new process finds what has been installed or set meanwhile, but is not worth another conversation's turn. */
  tryAgain(): Promise<void> {
    return this.busy ? this.reopen() : this.restart();
  }

  async restart(): Promise<void> {
    const { agent, current } = this;
    if (!agent && !current.obstacle) return; // the chat has not been needed yet
    this.agent = undefined;
    for (const conversation of this.conversations) conversation.lose("The agent was restarted");
    agent?.stop();
    this.queue = this.queue.then(async () => void (await agent?.ended));
    await this.started();
  }

  dispose(): void {
    this.agent?.stop();
    vscode.Disposable.from(this.changes, this.switches, this.fileChanges).dispose();
  }

  private create(saved?: Partial<SavedConversation>): Conversation {
    return new Conversation(this.services.proposals, () => this.changes.fire(), saved);
  }

  private switched(): void {
    this.switches.fire();
    this.changes.fire();
  }

  private closeSession(conversation: Conversation): Promise<void> {
    const warn = (error: unknown) => this.services.log.warn(messageOf(error));
    this.queue = this.queue.then(() => conversation.close().catch(warn));
    return this.queue;
  }

  private async tryToOpen(conversation: Conversation): Promise<Obstacle | undefined> {
    const [cwd, ...additionalDirectories] = folders();
    if (!cwd) return obstacles.noFolder;
    if (!vscode.workspace.isTrusted) return obstacles.untrusted;
    const command = findCommand();
    if (!command) return obstacles.missing(commandName());
    let agent = this.agent;
    try {
      if (!agent?.connected) agent = this.startAgent(command, cwd);
      await agent.initialize(this.services.version);
      await this.services.gateway.tell(agent);
      await conversation.open(agent, { cwd, additionalDirectories, mcpServers: [] });
      return undefined;
    } catch (error) {
      if (agent && agent !== this.agent) return this.tryToOpen(conversation); // it was restarted meanwhile
      if (agent && !agent.connected) return obstacles.crashed(await agent.ended);
      return (needsSignIn(error) ? obstacles.signedOut : obstacles.refused)(messageOf(error));
    }
  }

  private startAgent(command: string, cwd: string): Agent {
    const { buffers, log, variables } = this.services;
    const launch = { command, cwd, flags: settings().get<string[]>("arguments", []), variables: variables() };
    const client = createClient(
      buffers,
      () => this.conversations,
      (conversation) => this.fileChanges.fire(conversation),
    );
    const agent = new Agent(launch, client, log);
    this.agent = agent;
    void agent.ended.then((how) => {
      if (this.agent !== agent) return;
      for (const conversation of this.conversations) conversation.lose("The agent stopped");
      this.current.obstacle = obstacles.crashed(how);
      this.switched();
    });
    return agent;
  }
}
