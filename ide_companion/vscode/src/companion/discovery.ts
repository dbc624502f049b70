/** The file by which an agent finds this window's companion. It holds the token, so only the user may read it. */

import { randomUUID } from "node:crypto";
import { chmod, lstat, mkdir, rename, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";

const FORKS = ["cursor", "positron", "trae", "antigravity"];

export interface Discovery {
  port: number;
  workspacePath: string;
  authToken: string;
  ideInfo: { name: string; displayName: string };
}

export function ideInfo(appName: string): Discovery["ideInfo"] {
  if (appName.startsWith("Visual Studio Code")) return { name: "vscode", displayName: "VS Code" };
  return { name: FORKS.find((fork) => appName.toLowerCase().includes(fork)) ?? "vscodefork", displayName: appName };
}

/** Returns the file's path. */
export async function writeDiscovery(discovery: Discovery): Promise<string> {
  const folder = await privateFolder();
  // Our parent is the editor's main process, which is also an ancestor of its terminals.
  const path = join(folder, `gemini-ide-server-${process.ppid}-${discovery.port}.json`);
  const draft = join(folder, `${randomUUID()}.tmp`);
  await writeFile(draft, JSON.stringify(discovery), { flag: "wx", mode: 0o600 });
  await rename(draft, path);
  return path;
}

async function privateFolder(): Promise<string> {
  const uid = process.getuid?.();
  const folder = uid === undefined ? join(tmpdir(), "gemini", "ide") : join(tmpdir(), `gemini-ide-${uid}`);
  await mkdir(folder, { recursive: true, mode: 0o700 });
  if (uid === undefined) return folder;
  const found = await lstat(folder);
  if (!found.isDirectory() || found.uid !== uid) {
    throw new Error(`${folder} is a link or belongs to another user. Remove it, or set TMPDIR.`);
  }
  await chmod(folder, 0o700);
  return folder;
}
