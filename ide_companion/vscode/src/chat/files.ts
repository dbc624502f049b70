/** ACP's `fs/*`: the buffer where a file is open, and the disk where it is not. */

import * as acp from "@agentclientprotocol/sdk";
import type { Buffers } from "../editor/buffers";
import { readFromDisk, writeToDisk } from "../editor/disk";
import { messageOf } from "../shared/errors";

const INTERNAL_ERROR = -32603;

export async function readTextFile(buffers: Buffers, { path, line, limit }: acp.ReadTextFileRequest) {
  const document = buffers.find(path);
  const text = document ? buffers.read(document) : await readFromDisk(path).catch(fail);
  if (text === undefined) throw acp.RequestError.resourceNotFound(path);
  if (line == null && limit == null) return { content: text };
  const lines = text.split(/(?<=\n)/).slice(Math.max((line ?? 1) - 1, 0));
  return { content: lines.slice(0, limit ?? undefined).join("") };
}

export async function writeTextFile(buffers: Buffers, { path, content }: acp.WriteTextFileRequest) {
  const document = buffers.find(path);
  if (!document) {
    await writeToDisk(path, content).catch(fail);
  } else if (buffers.typedInSinceRead(document) || !(await buffers.replace(document, content))) {
    fail("The file is read-only, or the user has typed in it since it was read. Read it again.");
  }
  return {};
}

/** The SDK would hide any other error's message. */
function fail(error: unknown): never {
  throw new acp.RequestError(INTERNAL_ERROR, messageOf(error));
}
