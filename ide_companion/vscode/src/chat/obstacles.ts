/** What the chat says when it cannot go on. */

import type { Obstacle } from "../shared/messages";

const RESTART = { label: "Restart", command: "acpServer.tryAgain" };
const RETRY = { ...RESTART, label: "Try Again" };
const LOG = { label: "Show Log", command: "acpServer.showLog" };

export const noFolder: Obstacle = {
  title: "Open a folder",
  detail: "The agent works in a folder.",
  actions: [{ label: "Open Folder", command: "vscode.openFolder" }],
};

export const untrusted: Obstacle = {
  title: "This folder is not trusted",
  detail: "The agent runs commands and edits files, so it starts only in a trusted folder.",
  actions: [{ label: "Manage Trust", command: "workbench.trust.manage" }],
};

export function missing(command: string): Obstacle {
  return {
    title: "acp-server was not found",
    detail: `There is no program “${command}”. Install it with “uv tool install .” in a clone, or show where it is.`,
    actions: [{ label: "Locate…", command: "acpServer.locate" }, RETRY],
  };
}

export function signedOut(detail: string): Obstacle {
  return { title: "Sign in to start", detail, actions: [{ label: "Sign In", command: "acpServer.signIn" }, RETRY] };
}

export function crashed(detail: string): Obstacle {
  return { title: "acp-server has stopped", detail, actions: [RESTART, LOG] };
}

export function refused(detail: string): Obstacle {
  const fresh = { label: "New Conversation", command: "acpServer.new" };
  return { title: "The conversation could not be opened", detail, actions: [RETRY, fresh, LOG] };
}
