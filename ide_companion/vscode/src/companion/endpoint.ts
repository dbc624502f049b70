/** MCP over loopback HTTP, for callers that hold the token and are not a web page. */

import { randomBytes, randomUUID, timingSafeEqual } from "node:crypto";
import { once } from "node:events";
import { createServer, type IncomingMessage, type ServerResponse } from "node:http";
import type { AddressInfo } from "node:net";
import type { McpServer } from "@modelcontextprotocol/sdk/server/mcp.js";
import { StreamableHTTPServerTransport } from "@modelcontextprotocol/sdk/server/streamableHttp.js";
import { messageOf } from "../shared/errors";

/** Room for a 20 MB buffer in which JSON escapes every character. */
const MAX_BODY_BYTES = 128 * 1024 * 1024;
/** A killed client never ends its session. One that has stopped listening for this long is gone. */
const ABANDONED_MILLISECONDS = 60_000;

/** One client's MCP server. */
export interface Peer {
  server: McpServer;
  /** The client has opened its stream. Notifications before that are lost. */
  listening(): void;
  closed(): void;
}

interface Session {
  peer: Peer;
  transport: StreamableHTTPServerTransport;
  expiry?: NodeJS.Timeout;
}

export class Endpoint {
  readonly token = randomBytes(32).toString("hex");
  port = 0;
  private readonly sessions = new Map<string, Session>();
  private readonly http = createServer((request, response) => {
    this.handle(request, response).catch((error) => refuse(response, 500, messageOf(error)));
  });

  constructor(private readonly newPeer: () => Peer) {}

  get peers(): Peer[] {
    return [...this.sessions.values()].map((session) => session.peer);
  }

  async listen(): Promise<void> {
    await once(this.http.listen(0, "127.0.0.1"), "listening");
    this.port = (this.http.address() as AddressInfo).port;
  }

  close(): void {
    for (const { transport } of this.sessions.values()) void transport.close();
    this.http.close();
    this.http.closeAllConnections();
  }

  private async handle(request: IncomingMessage, response: ServerResponse): Promise<void> {
    const { host, origin, authorization, "mcp-session-id": id } = request.headers;
    if (origin !== undefined || (host !== `127.0.0.1:${this.port}` && host !== `localhost:${this.port}`)) {
      return refuse(response, 403, "Only programs on this machine may connect.");
    }
    if (!same(authorization ?? "", `Bearer ${this.token}`)) {
      return refuse(response, 401, "Send the discovery file's authToken as a bearer token.");
    }
    if (request.url?.split("?")[0] !== "/mcp") return refuse(response, 404, "The endpoint is /mcp.");
    const session = id === undefined ? await this.newSession() : this.sessions.get(String(id));
    if (!session) return refuse(response, 404, "That session has ended. Initialize a new one.");
    if (request.method === "GET" && id !== undefined) watchStream(session, response);
    await session.transport.handleRequest(request, response);
  }

  private async newSession(): Promise<Session> {
    const peer = this.newPeer();
    const transport: StreamableHTTPServerTransport = new StreamableHTTPServerTransport({
      sessionIdGenerator: randomUUID,
      enableJsonResponse: true,
      maxRequestBodySize: MAX_BODY_BYTES,
      onsessioninitialized: (id) => void this.sessions.set(id, { peer, transport }),
    });
    transport.onclose = () => {
      this.sessions.delete(transport.sessionId ?? "");
      peer.closed();
    };
    await peer.server.connect(transport);
    return { peer, transport };
  }
}

function watchStream(session: Session, response: ServerResponse): void {
  clearTimeout(session.expiry);
  setImmediate(() => session.peer.listening()); // by then the transport has taken the stream
  response.on("close", () => {
    if (response.statusCode !== 200) return;
    session.expiry = setTimeout(() => void session.transport.close(), ABANDONED_MILLISECONDS).unref();
  });
}

function same(given: string, expected: string): boolean {
  const [a, b] = [Buffer.from(given), Buffer.from(expected)];
  return a.length === b.length && timingSafeEqual(a, b);
}

function refuse(response: ServerResponse, status: number, message: string): void {
  if (!response.headersSent) response.writeHead(status, { "Content-Type": "application/json" });
  response.end(JSON.stringify({ jsonrpc: "2.0", id: null, error: { code: -32000, message } }));
}
