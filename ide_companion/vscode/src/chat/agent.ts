/** The `acp-server --acp` process, and the ACP connection to it. */

import { type ChildProcessWithoutNullStreams, spawn } from "node:child_process";
import { Readable, Writable } from "node:stream";
import * as acp from "@agentclientprotocol/sdk";
import type * as vscode from "vscode";
import { ENDING } from "./endings";

/** An approval holds a file's text twice. */
const MAX_MESSAGE_BYTES = 256 * 1024 * 1024;
const AUTH_REQUIRED = -32000;
const LAST_WORDS = 1500;
const GRACE_MILLISECONDS = 2000;
const CAPABILITIES: acp.ClientCapabilities = {
  fs: { readTextFile: true, writeTextFile: true },
  auth: { terminal: true },
  elicitation: { form: {} },
  _meta: { "acp-server/clipboard": true, [ENDING]: true },
};

export interface Launch {
  command: string;
  flags: string[];
  cwd: string;
  variables: Record<string, string>;
}

export function needsSignIn(error: unknown): boolean {
  return error instanceof acp.RequestError && error.code === AUTH_REQUIRED;
}

export class Agent {
  introduction: acp.InitializeResponse | undefined;
  /** Resolves when the process has ended, with how, and the last that it wrote to stderr. */
  readonly ended: Promise<string>;
  private readonly child: ChildProcessWithoutNullStreams;
  private readonly connection: acp.ClientConnection;

  constructor(
    readonly launch: Launch,
    client: acp.ClientApp,
    log: vscode.LogOutputChannel,
  ) {
    const { command, flags, cwd, variables } = launch;
    log.info(`Starting ${command} in ${cwd}`);
    const child = spawn(command, ["--acp", ...flags], {
      cwd,
      env: { ...process.env, ...variables },
      windowsHide: true,
    });
    let stderr = "";
    child.stderr.setEncoding("utf8").on("data", (text: string) => {
      stderr = (stderr + text).slice(-LAST_WORDS);
      log.info(text.trimEnd());
    });
    this.ended = new Promise((resolve) => {
      child.on("error", (error) => resolve(error.message));
      child.on("close", (code, signal) => {
        resolve(`${signal ? `It was ended by ${signal}` : `It exited with code ${code}`}.\n${stderr}`.trim());
      });
    });
    const input = Readable.toWeb(child.stdout) as ReadableStream<Uint8Array>;
    const stream = acp.ndJsonStream(Writable.toWeb(child.stdin), input, { maxMessageBytes: MAX_MESSAGE_BYTES });
    this.child = child;
    this.connection = client.connect(stream);
    this.connection.signal.addEventListener("abort", () => this.stop());
  }

  get rpc(): acp.ClientContext {
    return this.connection.agent;
  }

  get connected(): boolean {
    return !this.connection.signal.aborted;
  }

  get capabilities(): acp.AgentCapabilities {
    return this.introduction?.agentCapabilities ?? {};
  }

  get steers(): boolean {
    return (this.introduction?._meta?.steering as { supported?: unknown } | undefined)?.supported === true;
  }

  async initialize(version: string): Promise<void> {
    this.introduction ??= await this.rpc.request("initialize", {
      protocolVersion: acp.PROTOCOL_VERSION,
      clientInfo: { name: "vscode", title: "VS Code", version },
      clientCapabilities: CAPABILITIES,
    });
  }

  /** At the end of its input the agent tidies up and exits. */
  stop(): void {
    this.child.stdin.end();
    setTimeout(() => this.child.kill(), GRACE_MILLISECONDS).unref();
  }
}
