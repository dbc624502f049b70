/** Our side of ACP: each of the agent's messages goes to the conversation that it is about. */

import * as acp from "@agentclientprotocol/sdk";
import * as vscode from "vscode";
import { z } from "zod";
import type { Buffers } from "../editor/buffers";
import type { Conversation } from "./conversation";
import { readTextFile, writeTextFile } from "./files";

export function createClient(
  buffers: Buffers,
  conversations: () => Conversation[],
  filesChanged: (conversation: Conversation) => void,
): acp.ClientApp {
  const withId = (sessionId: unknown) => conversations().find(({ id }) => id !== undefined && id === sessionId);
  return acp
    .client()
    .onNotification("session/update", ({ params }) => {
      for (const conversation of conversations()) conversation.hear(params);
    })
    .onNotification("_acp-server/changes/updated", z.object({ sessionId: z.string() }), ({ params }) => {
      const conversation = withId(params.sessionId);
      if (conversation) filesChanged(conversation);
    })
    .onRequest("_acp-server/clipboard/write", z.object({ text: z.string() }), async ({ params }) => {
      await vscode.env.clipboard.writeText(params.text);
      return {};
    })
    .onRequest("fs/read_text_file", ({ params }) => readTextFile(buffers, params))
    .onRequest("fs/write_text_file", ({ params }) => writeTextFile(buffers, params))
    .onRequest("session/request_permission", ({ params, signal }) => {
      const conversation = withId(params.sessionId);
      if (!conversation) return { outcome: { outcome: "cancelled" } };
      return conversation.questions.approve(params, conversation.transcript.updateCard(params.toolCall), signal);
    })
    .onRequest("elicitation/create", ({ params, signal }) => {
      const conversation = "sessionId" in params ? withId(params.sessionId) : undefined;
      if (!conversation || !acp.CreateElicitationRequest.isForm(params)) return { action: "decline" };
      return conversation.questions.fillIn(params.message, params.requestedSchema, signal);
    });
}
