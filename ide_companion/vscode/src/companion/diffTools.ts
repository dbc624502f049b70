/** The base protocol's `openDiff` and `closeDiff`, for one client. The client writes the file, not we. */

import { setTimeout as delay } from "node:timers/promises";
import type { McpServer } from "@modelcontextprotocol/sdk/server/mcp.js";
import { z } from "zod";
import type { Buffers } from "../editor/buffers";
import { readFromDisk } from "../editor/disk";
import type { Proposal, Proposals } from "../editor/proposals";
import { withLineFeeds } from "../editor/text";
import { filePath, result } from "./bufferTools";

/** The protocol does not say whether the client wrote the file, so we look after this long. */
const WRITE_MILLISECONDS = 3000;

export type Notify = (method: string, params: Record<string, unknown>) => void;

/** Returns a function that closes the client's diffs. */
export function addDiffTools(server: McpServer, notify: Notify, buffers: Buffers, proposals: Proposals): () => void {
  const open = new Map<string, Proposal>();

  /** Returns the proposal's final text. */
  function close(path: string): string | undefined {
    const proposal = open.get(path);
    if (!proposal) return undefined;
    open.delete(path);
    const content = proposal.altered() ?? proposal.edit.after;
    void proposal.close(async () => {
      await delay(WRITE_MILLISECONDS);
      const texts = [buffers.find(path)?.getText(), await readFromDisk(path).catch(() => undefined)];
      return texts.some((text) => text !== undefined && withLineFeeds(text) === withLineFeeds(content));
    });
    return content;
  }

  server.registerTool(
    "openDiff",
    {
      description: "Show a proposed text for a file, for the user to alter, accept or reject.",
      inputSchema: { filePath, newContent: z.string() },
    },
    async ({ filePath, newContent }) => {
      const before = buffers.find(filePath)?.getText() ?? (await readFromDisk(filePath)) ?? "";
      close(filePath);
      const proposal = proposals.create({
        path: filePath,
        before,
        after: newContent,
        onVerdict(verdict) {
          const content = close(filePath);
          if (verdict === "accepted") notify("ide/diffAccepted", { filePath, content });
          else notify("ide/diffRejected", { filePath });
        },
      });
      open.set(filePath, proposal);
      await proposal.offer();
      return { content: [] };
    },
  );

  server.registerTool(
    "closeDiff",
    { description: "Close a file's diff, and return the proposal's final text.", inputSchema: { filePath } },
    ({ filePath }) => {
      const content = close(filePath);
      if (content === undefined) throw new Error(`No diff is open for ${filePath}.`);
      return result({ content }); // the specification says bare text, but Gemini CLI parses this
    },
  );

  return () => {
    for (const path of open.keys()) close(path);
  };
}
