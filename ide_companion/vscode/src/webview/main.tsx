import "@vscode/codicons/dist/codicon.css";
import "./styles/base.css";
import "./styles/markdown.css";
import "./styles/log.css";
import "./styles/composer.css";
import { render } from "preact";
import { useState } from "preact/hooks";
import type { Item, State } from "../shared/messages";
import { Composer } from "./Composer";
import { send, useMessages } from "./host";
import { Log } from "./Log";
import { Plan } from "./Plan";

const STARTING: State = { starting: true, busy: false, questions: [], plan: [], commands: [], pickers: [] };

function Chat() {
  const [state, setState] = useState(STARTING);
  const [items, setItems] = useState<Item[]>([]);
  useMessages((message) => {
    if (message.type !== "state") return;
    setState(message.state);
    setItems((old) => Object.assign(old.slice(0, message.length), Object.fromEntries(message.changed)));
  });
  return (
    <>
      <Log items={items} state={state} />
      <Plan entries={state.plan} />
      <Composer state={state} />
    </>
  );
}

render(<Chat />, document.getElementById("chat") ?? document.body);
send({ type: "ready" });
