/** The tools that we add to the companion protocol: unsaved text, versioned edits, saving and diagnostics. */

import { isAbsolute } from "node:path";
import type { McpServer } from "@modelcontextprotocol/sdk/server/mcp.js";
import * as vscode from "vscode";
import { z } from "zod";
import type { Buffers } from "../editor/buffers";
import type { Diagnostics } from "../editor/diagnostics";

const MAX_WAIT_MILLISECONDS = 3000;

export const filePath = z.string().refine(isAbsolute, "The path must be absolute.");

export function result(value: Record<string, unknown>) {
  return { structuredContent: value, content: [{ type: "text" as const, text: JSON.stringify(value) }] };
}

export function addBufferTools(server: McpServer, buffers: Buffers, diagnostics: Diagnostics): void {
  server.registerTool("listDirtyBuffers", { description: "List the files that have unsaved changes." }, () =>
    result({ buffers: buffers.dirty().map(({ uri, version }) => ({ filePath: uri.fsPath, version })) }),
  );

  server.registerTool(
    "readBuffer",
    { description: "Read an open file as the user sees it.", inputSchema: { filePath } },
    ({ filePath }) => {
      const document = buffers.find(filePath);
      if (!document) return result({ open: false });
      return result({ open: true, text: buffers.read(document), version: document.version, dirty: document.isDirty });
    },
  );

  server.registerTool(
    "applyEdit",
    {
      description: "Give an open file this text, without saving, if it is still at this version.",
      inputSchema: { filePath, version: z.number().int(), text: z.string() },
    },
    async ({ filePath, version, text }) => {
      const document = buffers.find(filePath);
      const applied = document?.version === version && (await buffers.replace(document, text));
      return result({ applied, version: document?.version });
    },
  );

  server.registerTool(
    "saveBuffer",
    {
      description: "Save an open file, if it is still at this version.",
      inputSchema: { filePath, version: z.number().int() },
    },
    async ({ filePath, version }) => {
      const document = buffers.find(filePath);
      return result({ saved: document?.version === version && (await buffers.save(document)) });
    },
  );

  server.registerTool(
    "getDiagnostics",
    {
      description: "List a file's problems, waiting up to waitMs for them to follow the last edit.",
      inputSchema: { filePath, waitMs: z.number().nonnegative().optional() },
    },
    async ({ filePath, waitMs = 0 }) => {
      const uri = buffers.find(filePath)?.uri ?? vscode.Uri.file(filePath);
      return result({ diagnostics: await diagnostics.of(uri, Math.min(waitMs, MAX_WAIT_MILLISECONDS)) });
    },
  );
}
