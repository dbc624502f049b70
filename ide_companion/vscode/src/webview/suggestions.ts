/** Completion of `/commands` and `@files` in the prompt. */

import type * as acp from "@agentclientprotocol/sdk";
import { useEffect, useState } from "preact/hooks";
import type { Attachment } from "../shared/messages";
import { send, useMessages } from "./host";

export interface Suggestion {
  /** It replaces the word before the cursor. */
  word: string;
  name: string;
  detail: string;
  file?: Attachment;
}

export function useSuggestions(beforeCursor: string, commands: acp.AvailableCommand[]): Suggestion[] {
  const [files, setFiles] = useState<Attachment[]>([]);
  const query = /(?:^|\s)@(\S*)$/.exec(beforeCursor)?.[1];
  useEffect(() => {
    if (query === undefined) setFiles([]);
    else send({ type: "findFiles", query });
  }, [query]);
  useMessages((message) => {
    if (message.type === "files" && message.query === query) setFiles(message.files);
  });

  if (query !== undefined) {
    return files.map((file) => {
      const folders = file.label.split("/");
      return { word: `@${file.label}`, name: folders.pop() ?? "", detail: folders.join("/"), file };
    });
  }
  const typed = /^\/(\S*)$/.exec(beforeCursor)?.[1];
  if (typed === undefined) return [];
  return commands
    .filter(({ name }) => name.includes(typed))
    .sort((a, b) => a.name.indexOf(typed) - b.name.indexOf(typed) || a.name.localeCompare(b.name))
    .map(({ name, description }) => ({ word: `/${name}`, name: `/${name}`, detail: description }));
}
