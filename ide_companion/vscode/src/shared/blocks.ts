import type * as acp from "@agentclientprotocol/sdk";
import { decoded } from "./references";

/** What to call a part of a prompt: `image.png`, or `cart.py:3-5` for a selection, which a replay gives as a link. */
export function labelOf(block: Exclude<acp.ContentBlock, acp.TextContent>): string {
  if (block.type === "image" || block.type === "audio") return block.mimeType.replace("/", ".");
  if (block.type === "resource_link" && !block.uri.includes("#")) return block.name;
  const name = decoded((block.type === "resource" ? block.resource.uri : block.uri).replace(/.*\//, ""));
  return name.replace(/#L(\d+):(\d+)$/, (_, first, last) => (first === last ? `:${first}` : `:${first}-${last}`));
}

/** From the image's own bytes. Its `uri` is never fetched. */
export function sourceOf({ mimeType, data }: acp.ImageContent): string {
  return `data:${mimeType};base64,${data}`;
}
