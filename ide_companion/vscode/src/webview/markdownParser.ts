/** Markdown as models write it, as tokens. Pure. */

import MarkdownIt, { type Token } from "markdown-it";
import { placeOfLink } from "../shared/references";

export const PAGE = /^(?:https?|mailto):/i;
export const INLINE_IMAGE = /^data:image\/(?:png|jpeg|gif|webp);/i;
const TASK = /^\[([ xX])\] +/;
const DUNDER_FILE = /__\w+__(?=\.\w|\/)/y;

const parser = new MarkdownIt({ html: false, linkify: true });
parser.linkify.set({ fuzzyLink: false }); // or main.py would be a site in Paraguay
parser.validateLink = (url) => PAGE.test(url) || INLINE_IMAGE.test(url) || !url.includes(":") || !!placeOfLink(url);

// `pkg/__init__.py` is a name, and has no bold part.
parser.inline.ruler.before("emphasis", "dunder_file", (state, silent) => {
  DUNDER_FILE.lastIndex = state.pos;
  const [name] = DUNDER_FILE.exec(state.src) ?? [];
  if (!name) return false;
  if (!silent) state.pending += name;
  state.pos += name.length;
  return true;
});

// An item that starts with `[ ]` or `[x]` gets the attribute `task`, in place of those characters.
parser.core.ruler.before("inline", "tasks", ({ tokens }) => {
  tokens.forEach((item, index) => {
    const inline = tokens[index + 2];
    const box = item.type === "list_item_open" && inline?.type === "inline" && TASK.exec(inline.content);
    if (!box) return;
    item.attrSet("task", box[1] === " " ? "open" : "done");
    inline.content = inline.content.slice(box[0].length);
  });
});

export function parse(text: string): Token[] {
  return parser.parse(text, {});
}
