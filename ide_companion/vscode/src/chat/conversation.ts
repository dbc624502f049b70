/** One ACP session: its turns, and all that the view shows of it. */

import type * as acp from "@agentclientprotocol/sdk";
import * as vscode from "vscode";
import type { State } from "../shared/messages";
import type { Agent } from "./agent";
import { currentName, type Picker, pick, pickersOf } from "./pickers";
import { Transcript } from "./transcript";

const EARLY_STOPS: Partial<Record<acp.StopReason, string>> = {
  max_tokens: "The reply reached the model's length limit.",
  max_turn_requests: "The turn reached its limit of steps.",
  refusal: "The model declined to go on.",
};

export class Conversation {
  readonly transcript = new Transcript((path) => vscode.workspace.asRelativePath(path));
  title: string | undefined;
  private readonly turns = new Set<Promise<unknown>>();
  private pickers: Picker[] = [];
  private shown: Pick<State, "plan" | "commands" | "usage"> = { plan: [], commands: [] };

  constructor(
    readonly id: string,
    private readonly agent: Agent,
    private readonly changed: () => void,
  ) {}

  get state() {
    const pickers = this.pickers.map((picker) => ({ id: picker.id, name: picker.name, current: currentName(picker) }));
    return { ...this.shown, pickers, busy: this.turns.size > 0 };
  }

  configure(options: acp.SessionConfigOption[] | null | undefined): void {
    this.pickers = pickersOf(options ?? []);
    this.changed();
  }

  update(update: acp.SessionUpdate): void {
    switch (update.sessionUpdate) {
      case "user_message_chunk":
        this.transcript.append("user", update.content);
        break;
      case "agent_message_chunk":
        this.transcript.append("agent", update.content);
        break;
      case "agent_thought_chunk":
        this.transcript.append("thought", update.content);
        break;
      case "tool_call":
      case "tool_call_update":
        this.transcript.updateCard(update, update.sessionUpdate === "tool_call");
        break;
      case "plan":
        this.shown.plan = update.entries;
        break;
      case "available_commands_update":
        this.shown.commands = update.availableCommands;
        break;
      case "usage_update":
        this.shown.usage = { used: update.used, size: update.size };
        break;
      case "config_option_update":
        this.configure(update.configOptions);
        break;
      case "session_info_update":
        if (update.title !== undefined) this.title = update.title ?? undefined;
        break;
    }
    this.changed();
  }

  /** Start a turn, or join the one that is running. */
  async prompt(prompt: acp.ContentBlock[]): Promise<void> {
    if (this.turns.size && (await this.steer(prompt))) return;
    const turn = this.agent.rpc.request("session/prompt", { sessionId: this.id, prompt });
    this.turns.add(turn);
    this.changed();
    try {
      const { stopReason } = await turn;
      const early = EARLY_STOPS[stopReason];
      if (early) this.transcript.add("error", early);
      if (stopReason === "cancelled") this.transcript.add("note", "Stopped.");
    } finally {
      this.turns.delete(turn);
      if (!this.turns.size) this.transcript.failUnfinishedCards();
      this.changed();
    }
  }

  async cancel(): Promise<void> {
    if (this.turns.size && this.agent.connected) await this.agent.rpc.notify("session/cancel", { sessionId: this.id });
  }

  async close(): Promise<void> {
    await this.cancel();
    if (this.agent.connected && this.agent.capabilities.sessionCapabilities?.close) {
      await this.agent.rpc.request("session/close", { sessionId: this.id });
    }
  }

  async choose(configId: string): Promise<void> {
    const picker = this.pickers.find((picker) => picker.id === configId);
    const value = picker && (await pick(picker));
    if (value === undefined) return;
    const reply = await this.agent.rpc.request("session/set_config_option", { sessionId: this.id, configId, value });
    this.configure(reply.configOptions);
  }

  /** A slash command is not for the model, so it waits for a turn of its own. */
  private async steer(prompt: acp.ContentBlock[]): Promise<boolean> {
    const word = prompt[0]?.type === "text" ? prompt[0].text.split(/\s/)[0] : "";
    if (this.agent.steers && !this.shown.commands.some((command) => word === `/${command.name}`)) {
      const params = { sessionId: this.id, prompt, _meta: { steering: { idleBehavior: "promptRequired" } } };
      const { outcome } = await this.agent.rpc.request<{ outcome: string }>("_session/steering", params);
      if (outcome !== "promptRequired") return true;
    }
    while (this.turns.size) await Promise.allSettled(this.turns);
    return false;
  }
}
