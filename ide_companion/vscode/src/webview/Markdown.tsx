/** Markdown from the model or from files. It is built from tokens and never parsed as HTML, so text stays text. */

import type { Token } from "markdown-it";
import { type ComponentChild, h } from "preact";
import { useMemo } from "preact/hooks";
import { placeOfLink, referenceInCode } from "../shared/references";
import { Code } from "./Code";
import { FileLink, PageLink, withFileLinks } from "./Links";
import { INLINE_IMAGE, PAGE, parse } from "./markdownParser";
import { Picture } from "./Picture";

export function Markdown({ text }: { text: string }) {
  return useMemo(() => <div class="markdown">{nodes(parse(text).reverse())}</div>, [text]);
}

/** Takes tokens off the stack, up to the one that closes the current element. */
function nodes(stack: Token[], inLink = false): ComponentChild[] {
  const found: ComponentChild[] = [];
  for (let token = stack.pop(); token && token.nesting >= 0; token = stack.pop()) {
    if (token.nesting) found.push(element(token, nodes(stack, inLink || token.tag === "a")));
    else found.push(inLink ? leaf(token) : linkedLeaf(token, stack.at(-1)));
  }
  return found;
}

function element(token: Token, children: ComponentChild[]): ComponentChild {
  if (token.hidden) return children;
  if (token.tag === "a") return link(String(token.attrGet("href")), children);
  if (token.tag === "ol") return <ol start={Number(token.attrGet("start") ?? 1)}>{children}</ol>;
  const task = token.attrGet("task");
  if (!task) return h(token.tag, null, children);
  return (
    <li class="task">
      <input type="checkbox" disabled checked={task === "done"} aria-label={task === "done" ? "Done" : "To do"} />
      {children}
    </li>
  );
}

function linkedLeaf(token: Token, next?: Token): ComponentChild {
  if (token.type === "text") return withFileLinks(token.content);
  const after = next?.type === "text" ? next.content : "";
  const reference = token.type === "code_inline" && referenceInCode(token.content, after);
  return reference ? <FileLink {...reference}>{leaf(token)}</FileLink> : leaf(token);
}

function leaf(token: Token): ComponentChild {
  switch (token.type) {
    case "inline":
      return nodes([...(token.children ?? [])].reverse());
    case "fence":
    case "code_block":
      return <Code text={token.content} language={/^[\w+#-]*/.exec(token.info.trim())?.[0] ?? ""} />;
    case "code_inline":
      return <code>{token.content}</code>;
    case "image": {
      const [source, label] = [String(token.attrGet("src")), token.content || "Image"];
      return INLINE_IMAGE.test(source) ? <Picture source={source} label={label} /> : link(source, label);
    }
    case "softbreak":
    case "hardbreak":
    case "hr":
      return h(token.tag, null);
    default:
      return token.content;
  }
}

function link(href: string, children: ComponentChild): ComponentChild {
  if (PAGE.test(href)) return <PageLink href={href}>{children}</PageLink>;
  const place = placeOfLink(href);
  if (!place) return children;
  return (
    <FileLink place={place} certain>
      {children}
    </FileLink>
  );
}
