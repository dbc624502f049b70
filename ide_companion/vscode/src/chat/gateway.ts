/** The gateway that the user signed in to. The agent does not store one, so each new process is told of it. */

import type * as vscode from "vscode";
import type { Agent } from "./agent";

const ADDRESS = "gateway.address";
const KEY = "gateway.key";

export class SavedGateway {
  private told: Agent | undefined;

  constructor(private readonly stores: Pick<vscode.ExtensionContext, "globalState" | "secrets">) {}

  /** Kept apart from the key, so that only someone who uses a gateway is asked to unlock a keyring. */
  get address(): string | undefined {
    return this.stores.globalState.get(ADDRESS);
  }

  /** Remember what this agent has just been told. With no address, forget the gateway. */
  async keep(agent: Agent, address: string | undefined, key?: string): Promise<void> {
    const { globalState, secrets } = this.stores;
    this.told = agent;
    if (address && key) await secrets.store(KEY, key);
    else if (this.address) await secrets.delete(KEY);
    await globalState.update(ADDRESS, address);
  }

  /** If this fails no session may open, or prompts meant for the gateway would go elsewhere. */
  async tell(agent: Agent): Promise<void> {
    const baseUrl = this.address;
    if (!baseUrl || this.told === agent) return;
    const _meta = { gateway: { baseUrl }, "api-key": await this.stores.secrets.get(KEY) };
    await agent.rpc.request("authenticate", { methodId: "gateway", _meta });
    this.told = agent;
  }
}
