import "@vscode/codicons/dist/codicon.css";
import "./styles/base.css";
import "./styles/markdown.css";
import "./styles/syntax.css";
import "./styles/log.css";
import "./styles/composer.css";
import "./styles/review.css";
import "./styles/tabs.css";
import { render } from "preact";
import { useLayoutEffect, useState } from "preact/hooks";
import type { Frame, Item, Patch, Prompt, State } from "../shared/messages";
import { ChangesBar } from "./ChangesBar";
import { Composer } from "./Composer";
import { keepFocus, reportFocus } from "./focus";
import { send, useMessages } from "./host";
import { Log } from "./Log";
import { Plan } from "./Plan";
import { ignoreHeldKeys } from "./Steady";
import { keepSelection } from "./selection";
import { Tabs } from "./Tabs";

const STARTING: State = {
  starting: true,
  busy: false,
  questions: [],
  plan: [],
  commands: [],
  pickers: [],
};

function Chat() {
  const [frame, setFrame] = useState<Frame>();
  const [items, setItems] = useState<Item[]>([]);
  const [prompts, setPrompts] = useState<Prompt[]>([]);
  const { state = STARTING, tabs = [], current = "" } = frame ?? {};
  useMessages((message) => {
    if (message.type !== "state") return;
    setFrame(message);
    setItems((old) => patched(old, message.items));
    setPrompts((old) => patched(old, message.prompts));
  });
  useLayoutEffect(() => {
    const stopOnEscape = ({ key, defaultPrevented, isComposing }: KeyboardEvent) => {
      if (key === "Escape" && !defaultPrevented && !isComposing) send({ type: "stop" });
    };
    document.addEventListener("keydown", stopOnEscape);
    return () => document.removeEventListener("keydown", stopOnEscape);
  }, []);
  return (
    <>
      <Tabs tabs={tabs} current={current} />
      <Log key={current} items={items} state={state} />
      <Plan entries={state.plan} />
      {frame?.changes && <ChangesBar {...frame.changes} />}
      <Composer state={state} prompts={prompts} ready={frame !== undefined} />
    </>
  );
}

function patched<T>(old: T[], { length, changed }: Patch<T>): T[] {
  return Object.assign(old.slice(0, length), Object.fromEntries(changed));
}

keepFocus();
reportFocus();
keepSelection();
ignoreHeldKeys();
render(<Chat />, document.getElementById("chat") ?? document.body);
send({ type: "ready" });
