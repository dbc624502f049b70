/** Markdown from the model or from files. It is built from tokens and never parsed as HTML, so text stays text. */

import MarkdownIt, { type Token } from "markdown-it";
import { type ComponentChild, h } from "preact";
import { useMemo } from "preact/hooks";
import { send } from "./host";
import { IconButton } from "./Icon";

const parser = new MarkdownIt({ html: false, linkify: true });
parser.linkify.set({ fuzzyLink: false }); // or main.py would be a site in Paraguay
parser.validateLink = (url) => /^(https?|mailto|file):/i.test(url) || !url.includes(":");

export function Markdown({ text }: { text: string }) {
  return useMemo(() => <div class="markdown">{nodes(parser.parse(text, {}).values())}</div>, [text]);
}

/** Consumes tokens up to the one that closes the current element. */
function nodes(tokens: Iterator<Token>): ComponentChild[] {
  const found: ComponentChild[] = [];
  for (let next = tokens.next(); !next.done && next.value.nesting >= 0; next = tokens.next()) {
    found.push(next.value.nesting ? element(next.value, nodes(tokens)) : leaf(next.value));
  }
  return found;
}

function element(token: Token, children: ComponentChild[]): ComponentChild {
  if (token.hidden) return children;
  if (token.tag === "a") return <Link href={String(token.attrGet("href"))}>{children}</Link>;
  if (token.tag === "ol") return <ol start={Number(token.attrGet("start") ?? 1)}>{children}</ol>;
  return h(token.tag, null, children);
}

function leaf(token: Token): ComponentChild {
  switch (token.type) {
    case "inline":
      return nodes((token.children ?? []).values());
    case "fence":
    case "code_block":
      return <Code text={token.content} />;
    case "code_inline":
      return <code>{token.content}</code>;
    case "image":
      return <Link href={String(token.attrGet("src"))}>{token.content || "image"}</Link>;
    case "softbreak":
    case "hardbreak":
    case "hr":
      return h(token.tag, null);
    default:
      return token.content;
  }
}

function Link({ href, children }: { href: string; children: ComponentChild }) {
  const follow = (event: Event) => {
    event.preventDefault();
    event.stopPropagation(); // or VS Code follows it too
    send({ type: "openLink", href });
  };
  return (
    <a href={href} title={href} onClick={follow}>
      {children}
    </a>
  );
}

function Code({ text }: { text: string }) {
  return (
    <div class="code">
      <pre>{text}</pre>
      <IconButton icon="copy" label="Copy" onClick={() => send({ type: "copy", text })} />
    </div>
  );
}
