/** This window as a companion: the endpoint, and the file and variables that lead agents to it. */

import { rmSync } from "node:fs";
import { delimiter } from "node:path";
import { McpServer } from "@modelcontextprotocol/sdk/server/mcp.js";
import * as vscode from "vscode";
import { type Buffers, folders } from "../editor/buffers";
import { Diagnostics } from "../editor/diagnostics";
import type { Proposals } from "../editor/proposals";
import { messageOf } from "../shared/errors";
import { addBufferTools } from "./bufferTools";
import { Context } from "./context";
import { addDiffTools, type Notify } from "./diffTools";
import { ideInfo, writeDiscovery } from "./discovery";
import { Endpoint, type Peer } from "./endpoint";

export class Companion implements vscode.Disposable {
  /** For agents that this window starts. The token is left out: every command that they run would inherit it. */
  variables: Record<string, string> = {};
  private readonly endpoint = new Endpoint(() => this.newPeer());
  private readonly diagnostics = new Diagnostics();
  private readonly context = new Context(() => {
    for (const peer of this.endpoint.peers) peer.listening();
  });
  private readonly folderListener = vscode.workspace.onDidChangeWorkspaceFolders(() => this.start());
  private discoveryFile: string | undefined;

  constructor(
    private readonly extension: vscode.ExtensionContext,
    private readonly buffers: Buffers,
    private readonly proposals: Proposals,
    private readonly log: vscode.LogOutputChannel,
  ) {}

  async start(): Promise<void> {
    try {
      if (!this.endpoint.port) await this.endpoint.listen();
      await this.announce();
    } catch (error) {
      void vscode.window.showWarningMessage(`acp-server cannot share this window with agents: ${messageOf(error)}`);
    }
  }

  dispose(): void {
    if (this.discoveryFile) rmSync(this.discoveryFile, { force: true });
    this.endpoint.close();
    vscode.Disposable.from(this.context, this.diagnostics, this.folderListener).dispose();
  }

  private async announce(): Promise<void> {
    const { port, token: authToken } = this.endpoint;
    const workspacePath = folders().join(delimiter);
    this.discoveryFile = await writeDiscovery({ port, workspacePath, authToken, ideInfo: ideInfo(vscode.env.appName) });
    this.variables = {
      GEMINI_CLI_IDE_SERVER_PORT: String(port),
      GEMINI_CLI_IDE_WORKSPACE_PATH: workspacePath,
      GEMINI_CLI_IDE_PID: String(process.ppid),
    };
    const terminals = this.extension.environmentVariableCollection;
    terminals.persistent = false; // the next window has another port
    for (const [name, value] of Object.entries(this.variables)) terminals.replace(name, value);
    this.log.info(`The companion listens on port ${port}.`);
  }

  private newPeer(): Peer {
    const server = new McpServer({ name: "acp-server-vscode", version: this.extension.extension.packageJSON.version });
    const notify: Notify = (method, params) => {
      server.server.notification({ method, params }).catch((error) => this.log.warn(`${method}: ${messageOf(error)}`));
    };
    server.server.oninitialized = () => this.log.info(`${server.server.getClientVersion()?.name} has connected.`);
    addBufferTools(server, this.buffers, this.diagnostics);
    const closed = addDiffTools(server, notify, this.buffers, this.proposals);
    return { server, closed, listening: () => notify("ide/contextUpdate", this.context.current()) };
  }
}
