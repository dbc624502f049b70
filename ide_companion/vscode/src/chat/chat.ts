/** The chat's life: starting the agent, opening conversations, and what to show when either fails. */

import * as acp from "@agentclientprotocol/sdk";
import * as vscode from "vscode";
import { type Buffers, folders } from "../editor/buffers";
import type { Reviews } from "../editor/reviews";
import { messageOf } from "../shared/errors";
import type { Obstacle, State } from "../shared/messages";
import { Agent } from "./agent";
import { commandName, findCommand, settings } from "./command";
import { Conversation } from "./conversation";
import { readTextFile, writeTextFile } from "./files";
import * as obstacles from "./obstacles";
import { Questions } from "./questions";
import { textOf } from "./transcript";

const AUTH_REQUIRED = -32000;

export interface Surroundings {
  version: string;
  buffers: Buffers;
  reviews: Reviews;
  log: vscode.LogOutputChannel;
  variables(): Record<string, string>;
}

export class Chat implements vscode.Disposable {
  private readonly changes = new vscode.EventEmitter<void>();
  private readonly changed = () => this.changes.fire();
  readonly onChange = this.changes.event;
  readonly questions: Questions;
  agent: Agent | undefined;
  conversation: Conversation | undefined;
  private obstacle: Obstacle | undefined;
  private opening: Promise<void> | undefined;
  private starting = false;
  /** Updates for a new session can be handled before the reply that names it. */
  private early: acp.SessionNotification[] = [];

  constructor(private readonly around: Surroundings) {
    this.questions = new Questions(around.reviews, this.changed);
  }

  get state(): State {
    const conversation = this.conversation?.state ?? { busy: false, plan: [], commands: [], pickers: [] };
    return { ...conversation, starting: this.starting, obstacle: this.obstacle, questions: this.questions.all };
  }

  /** The agent starts when the chat is first needed. */
  started(): Promise<void> {
    return this.opening ?? this.open();
  }

  /** Open a past conversation, or a new one. */
  open(sessionId?: string): Promise<void> {
    this.opening = Promise.resolve(this.opening).then(async () => {
      this.starting = true;
      this.obstacle = undefined;
      this.changed();
      this.obstacle = (await this.tryToOpen(sessionId)) ?? this.obstacle;
      this.starting = false;
      this.early = [];
      this.changed();
    });
    return this.opening;
  }

  async restart(): Promise<void> {
    if (!this.opening) return;
    const agent = this.agent;
    const resumable = this.conversation?.transcript.items.length;
    this.agent = undefined;
    this.starting = true;
    this.changed();
    agent?.stop();
    await agent?.ended;
    await this.open(resumable ? this.conversation?.id : undefined);
  }

  async prompt(blocks: acp.ContentBlock[]): Promise<void> {
    await this.started();
    const { conversation, agent } = this;
    if (!conversation) return;
    conversation.transcript.add("user", blocks.map(textOf).join(""));
    this.changed();
    try {
      await conversation.prompt(blocks);
    } catch (error) {
      if (needsSignIn(error)) this.obstacle = obstacles.signedOut(messageOf(error));
      else if (agent?.connected) conversation.transcript.add("error", messageOf(error));
      this.changed();
    }
  }

  async stop(): Promise<void> {
    await this.conversation?.cancel();
    this.questions.cancelAll();
  }

  dispose(): void {
    this.agent?.stop();
    this.changes.dispose();
  }

  private async tryToOpen(sessionId: string | undefined): Promise<Obstacle | undefined> {
    const [cwd, ...additionalDirectories] = folders();
    if (!cwd) return obstacles.noFolder;
    if (!vscode.workspace.isTrusted) return obstacles.untrusted;
    const command = findCommand();
    if (!command) return obstacles.missing(commandName());
    let agent = this.agent;
    try {
      await this.conversation?.close().catch((error) => this.around.log.warn(messageOf(error)));
      this.questions.cancelAll();
      if (!agent?.connected) agent = this.startAgent(command, cwd);
      await agent.initialize(this.around.version);
      await this.openSession(agent, { cwd, additionalDirectories, mcpServers: [] }, sessionId);
      return undefined;
    } catch (error) {
      if (agent && !agent.connected) return obstacles.crashed(await agent.ended);
      return (needsSignIn(error) ? obstacles.signedOut : obstacles.refused)(messageOf(error));
    }
  }

  private async openSession(agent: Agent, request: acp.NewSessionRequest, sessionId?: string): Promise<void> {
    if (sessionId) {
      this.conversation = new Conversation(sessionId, agent, this.changed);
      this.conversation.configure((await agent.rpc.request("session/load", { ...request, sessionId })).configOptions);
      return;
    }
    this.conversation = undefined;
    const reply = await agent.rpc.request("session/new", request);
    this.conversation = new Conversation(reply.sessionId, agent, this.changed);
    this.conversation.configure(reply.configOptions);
    for (const notification of this.early.splice(0)) this.deliver(notification);
  }

  private startAgent(command: string, cwd: string): Agent {
    const launch = {
      command,
      cwd,
      flags: settings().get<string[]>("arguments", []),
      variables: this.around.variables(),
    };
    const agent = new Agent(launch, this.client(), this.around.log);
    this.agent = agent;
    void agent.ended.then((how) => {
      if (this.agent !== agent) return;
      this.obstacle = obstacles.crashed(how);
      this.changed();
    });
    return agent;
  }

  private client(): acp.ClientApp {
    const { buffers } = this.around;
    return acp
      .client()
      .onNotification("session/update", ({ params }) => this.deliver(params))
      .onRequest("fs/read_text_file", ({ params }) => readTextFile(buffers, params))
      .onRequest("fs/write_text_file", ({ params }) => writeTextFile(buffers, params))
      .onRequest("session/request_permission", ({ params, signal }) => {
        if (params.sessionId !== this.conversation?.id) return { outcome: { outcome: "cancelled" } };
        return this.questions.approve(params, this.conversation.transcript.updateCard(params.toolCall), signal);
      })
      .onRequest("elicitation/create", ({ params, signal }) => {
        if (!acp.CreateElicitationRequest.isForm(params)) return { action: "decline" };
        return this.questions.fillIn(params.message, params.requestedSchema, signal);
      });
  }

  private deliver(notification: acp.SessionNotification): void {
    if (notification.sessionId === this.conversation?.id) this.conversation.update(notification.update);
    else if (this.starting && !this.conversation) this.early.push(notification);
  }
}

function needsSignIn(error: unknown): boolean {
  return error instanceof acp.RequestError && error.code === AUTH_REQUIRED;
}
