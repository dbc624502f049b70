/** Finding the `acp-server` command. */

import { accessSync, constants, readFileSync, statSync } from "node:fs";
import { homedir } from "node:os";
import { delimiter, isAbsolute, join } from "node:path";
import * as vscode from "vscode";

export function settings(): vscode.WorkspaceConfiguration {
  return vscode.workspace.getConfiguration("acpServer");
}

export function commandName(): string {
  return settings().get("path", "").trim() || "acp-server";
}

export function findCommand(): string | undefined {
  const installer = settings().get("path", "").trim() ? undefined : installedBy();
  return (installer && find(installer)) || find(commandName().replace(/^~(?=[/\\])/, homedir));
}

/** `acp-server setup vscode` leaves its own path beside the bundle. */
function installedBy(): string | undefined {
  try {
    return readFileSync(join(__dirname, "command.txt"), "utf8");
  } catch {
    return undefined;
  }
}

function find(name: string): string | undefined {
  // An editor started from the desktop often lacks the folder where uv and pipx put commands.
  const folders = [...(process.env.PATH ?? "").split(delimiter), join(homedir(), ".local", "bin")];
  const paths = isAbsolute(name) ? [name] : folders.filter(isAbsolute).map((folder) => join(folder, name));
  return paths.flatMap((path) => (process.platform === "win32" ? [`${path}.exe`, path] : [path])).find(isProgram);
}

export async function askForCommand(): Promise<void> {
  const [chosen] = (await vscode.window.showOpenDialog({ title: "Locate the acp-server command" })) ?? [];
  if (chosen) await settings().update("path", chosen.fsPath, vscode.ConfigurationTarget.Global);
}

function isProgram(path: string): boolean {
  try {
    accessSync(path, constants.X_OK);
    return statSync(path).isFile();
  } catch {
    return false;
  }
}
