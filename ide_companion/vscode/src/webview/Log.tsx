/** The conversation. It follows new text until the user scrolls up. */

import { useLayoutEffect, useMemo, useRef, useState } from "preact/hooks";
import type { Approval, Item, Obstacle, State } from "../shared/messages";
import { FormCard } from "./FormCard";
import { send, useMessages } from "./host";
import { Icon, IconButton } from "./Icon";
import { Markdown } from "./Markdown";
import { Picture } from "./Picture";
import { isInSight, isPartlyInSight, ROUNDING_PIXELS, scrollToStart } from "./scrolling";
import { ToolCard } from "./ToolCard";

const NEAR_END_PIXELS = 40;
/** A page of the log repeats the end of the one before. */
const PAGE_SHARE = 0.85;

export function Log({ items, state }: { items: Item[]; state: State }) {
  const { questions, obstacle, busy, starting } = state;
  const log = useRef<HTMLDivElement>(null);
  const following = useRef(true);
  const height = useRef(0);
  const top = useRef(0);
  const shownByKey = useRef<number>(undefined);
  const [isAway, setAway] = useState(false);
  const approvals = questions.filter((question) => question.type === "approval");
  const prompts = items.filter((item) => item.type === "user").length;
  const follow = () => {
    if (!following.current || !log.current) return;
    log.current.scrollTo({ top: log.current.scrollHeight });
    top.current = log.current.scrollTop;
  };

  useLayoutEffect(() => {
    following.current = true;
  }, [prompts, questions.at(-1)?.id, obstacle?.title]);
  useLayoutEffect(follow);
  useLayoutEffect(() => {
    const resizes = new ResizeObserver(() => {
      height.current = log.current?.clientHeight ?? 0;
      follow();
    });
    if (log.current) resizes.observe(log.current);
    return () => resizes.disconnect();
  }, []);
  useLayoutEffect(() => {
    const turnPage = (event: KeyboardEvent) => {
      const way = pageTurnedBy(event);
      if (!way || !log.current) return;
      event.preventDefault();
      log.current.scrollBy(0, way * PAGE_SHARE * log.current.clientHeight);
    };
    document.addEventListener("keydown", turnPage);
    return () => document.removeEventListener("keydown", turnPage);
  }, []);
  useMessages((message) => {
    const [oldest] = approvals;
    const card = oldest && document.getElementById(`approval-${oldest.id}`);
    if (message.type !== "answerKey" || !card || !log.current) return;
    // Once the key has led to its start, the user may read on to its end.
    const wasInSight = (shownByKey.current === oldest.id ? isPartlyInSight : isInSight)(card, log.current);
    send({ ...message, id: oldest.id, wasInSight });
    if (wasInSight) return;
    shownByKey.current = oldest.id;
    following.current = false;
    scrollToStart(card, log.current);
  });

  return (
    <div
      class="log"
      role="log"
      aria-busy={busy && !questions.length}
      ref={log}
      onLoadCapture={follow}
      onScroll={({ currentTarget: { scrollHeight, scrollTop, clientHeight } }) => {
        if (clientHeight !== height.current) return; // a resize, and not the user
        // A touchpad moves a few pixels at a time, so any step up counts.
        const slack = scrollTop < top.current ? ROUNDING_PIXELS : NEAR_END_PIXELS;
        top.current = scrollTop;
        following.current = scrollHeight - scrollTop - clientHeight < slack;
        setAway(!following.current);
      }}
    >
      {!items.length && !obstacle && <Welcome />}
      {items.map((item, place) => (
        <Entry item={item} approval={approvals.find((approval) => approval.item === place)} />
      ))}
      {questions.map((question) => question.type === "form" && <FormCard key={question.id} {...question} />)}
      {state.failure && (
        <div class="actions">
          <button type="button" class="secondary" onClick={() => send({ type: "retry" })}>
            Retry
          </button>
          {state.failure.needsSignIn && (
            <button type="button" class="secondary" onClick={() => send({ type: "signIn" })}>
              Sign In
            </button>
          )}
        </div>
      )}
      {obstacle && <ObstaclePanel {...obstacle} />}
      {(starting || busy) && !questions.length && (
        <p class="row muted">
          <Icon name="loading" /> {starting ? "Starting…" : "Working…"}
        </p>
      )}
      {isAway && (
        <div class="to-end">
          <IconButton
            icon="arrow-down"
            label="Go to the end"
            onClick={() => {
              following.current = true;
              setAway(false);
            }}
          />
        </div>
      )}
    </div>
  );
}

/** Page Up and Page Down in the prompt are for the log, unless the prompt has pages of its own. */
function pageTurnedBy({ key, target, shiftKey, ctrlKey, metaKey, altKey }: KeyboardEvent): number | undefined {
  const isInShortPrompt = target instanceof HTMLTextAreaElement && target.scrollHeight <= target.clientHeight;
  if (!isInShortPrompt || shiftKey || ctrlKey || metaKey || altKey) return undefined;
  return { PageUp: -1, PageDown: 1 }[key];
}

function Entry({ item, approval }: { item: Item; approval?: Approval }) {
  return useMemo(() => {
    switch (item.type) {
      case "user":
        return (
          <p class="user">
            {item.text.trim()}
            {item.images.map((source) => (
              <Picture source={source} />
            ))}
          </p>
        );
      case "agent":
      case "notice":
        return <Markdown text={item.text} />;
      case "thought":
        return <Thought text={item.text} />;
      case "card":
        return <ToolCard card={item} approval={approval} />;
      case "note":
        return (
          <p class="row muted">
            <Icon name="stop-circle" /> {item.text}
          </p>
        );
      case "error":
        return (
          <p class="row error" role="alert">
            <Icon name="error" /> <span>{withCodeSpans(item.text)}</span>
          </p>
        );
    }
  }, [item, approval]);
}

function Thought({ text }: { text: string }) {
  const heading = [...text.matchAll(/^\*\*(.+)\*\*$/gm)].at(-1)?.[1];
  return (
    <details class="thought muted">
      <summary class="row">
        <Icon name="chevron-right" /> {heading ?? "Thinking"}
      </summary>
      <Markdown text={text} />
    </details>
  );
}

function ObstaclePanel({ title, detail, actions }: Obstacle) {
  return (
    <section class="panel" role="alert">
      <strong>{title}</strong>
      <p class="detail muted">{withCodeSpans(detail)}</p>
      <div class="actions">
        {actions.map(({ label, command }, index) => (
          <button type="button" class={index ? "secondary" : "primary"} onClick={() => send({ type: "act", command })}>
            {label}
          </button>
        ))}
      </div>
    </section>
  );
}

/** An error can quote anything, so it is not Markdown. But it puts commands between backticks. */
function withCodeSpans(text: string) {
  return text.split(/`([^`\n]+)`/).map((part, place) => (place % 2 ? <code>{part}</code> : part));
}

function Welcome() {
  return (
    <div class="welcome muted">
      <Icon name="comment-discussion" />
      <h2>What shall we work on?</h2>
      <p>The agent sees your unsaved text, and you can keep typing while it works.</p>
      <p>
        <kbd>@</kbd> adds a file, <kbd>/</kbd> lists commands
      </p>
    </div>
  );
}
