/** The base protocol's `openDiff` and `closeDiff`, for one client. The client writes the file, not we. */

import type { McpServer } from "@modelcontextprotocol/sdk/server/mcp.js";
import { z } from "zod";
import type { Buffers } from "../editor/buffers";
import { readFromDisk } from "../editor/disk";
import type { Review, Reviews } from "../editor/reviews";
import { filePath, result } from "./bufferTools";

export type Notify = (method: string, params: Record<string, unknown>) => void;

/** Returns a function that closes the client's diffs. */
export function addDiffTools(server: McpServer, notify: Notify, buffers: Buffers, reviews: Reviews): () => void {
  const open = new Map<string, { review: Review; proposed: string }>();

  /** Returns the proposal's final text. */
  function close(path: string): string | undefined {
    const diff = open.get(path);
    if (!diff) return undefined;
    open.delete(path);
    const content = diff.review.altered() ?? diff.proposed;
    void diff.review.close();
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
      const review = reviews.create(filePath, before, newContent, (verdict) => {
        const content = close(filePath);
        if (verdict === "accepted") notify("ide/diffAccepted", { filePath, content });
        else notify("ide/diffRejected", { filePath });
      });
      open.set(filePath, { review, proposed: newContent });
      await review.show();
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
