/** Files that are not open. Only UTF-8 is read, since a guess at another encoding would damage the file on a write. */

import { isUtf8 } from "node:buffer";
import { mkdir, readFile, writeFile } from "node:fs/promises";
import { dirname } from "node:path";
import { withLineFeeds } from "./text";

const BOM = "\uFEFF";

/** Undefined if the file is missing or is not UTF-8. */
export async function readFromDisk(path: string): Promise<string | undefined> {
  const bytes = await bytesOf(path);
  const text = bytes && decoded(bytes);
  return text && withLineFeeds(text.startsWith(BOM) ? text.slice(1) : text);
}

/** Keeps the file's BOM and line ends. */
export async function writeToDisk(path: string, text: string): Promise<void> {
  const bytes = await bytesOf(path);
  const old = bytes ? decoded(bytes) : "";
  if (old === undefined) throw new Error(`${path} is not UTF-8. Open it in the editor first.`);
  const bom = old.startsWith(BOM) && !text.startsWith(BOM) ? BOM : "";
  await mkdir(dirname(path), { recursive: true });
  await writeFile(path, bom + (/^[^\n]*\r\n/.test(old) ? text.replace(/\r?\n/g, "\r\n") : text));
}

async function bytesOf(path: string): Promise<Buffer | undefined> {
  try {
    return await readFile(path);
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code === "ENOENT") return undefined;
    throw error;
  }
}

function decoded(bytes: Buffer): string | undefined {
  return isUtf8(bytes) ? bytes.toString() : undefined;
}
