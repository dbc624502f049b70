import type { ComponentChildren } from "preact";
import { useLayoutEffect, useRef, useState } from "preact/hooks";

const STEADY_MILLISECONDS = 500;
const WATCH_MILLISECONDS = 100;

/**
 * The buttons that answer a question. They work only once they have stood still for a moment, and never for the second
 * click of a double click: that was meant for whatever was there before.
 */
export function Steady({ children }: { children: ComponentChildren }) {
  const box = useRef<HTMLFieldSetElement>(null);
  const last = useRef({ place: "", since: 0 });
  const [ready, setReady] = useState(false);

  function isSteady(): boolean {
    const { x, y } = box.current?.getBoundingClientRect() ?? {};
    const place = `${x} ${y} ${document.hidden}`;
    if (place !== last.current.place) last.current = { place, since: performance.now() };
    const steady = performance.now() - last.current.since >= STEADY_MILLISECONDS;
    setReady(steady);
    return steady;
  }

  useLayoutEffect(() => {
    isSteady();
    const timer = setInterval(isSteady, WATCH_MILLISECONDS);
    return () => clearInterval(timer);
  }, []);

  return (
    <fieldset
      ref={box}
      class="actions steady"
      aria-label="Answers"
      aria-disabled={!ready}
      onClickCapture={(event) => {
        if (event.detail <= 1 && isSteady()) return;
        event.preventDefault();
        event.stopPropagation();
      }}
    >
      {children}
    </fieldset>
  );
}

/** A held key presses one thing, and not also whatever gets the focus next, be it a question or the prompt. */
export function ignoreHeldKeys(): void {
  const ignore = (event: KeyboardEvent) => {
    const presses = event.key === " " ? event.target instanceof HTMLButtonElement : event.key === "Enter";
    const answers = (event.ctrlKey || event.metaKey) && event.altKey && ["Enter", "Backspace"].includes(event.key);
    if (!event.repeat || !(answers || (presses && !event.shiftKey && !event.altKey))) return;
    event.preventDefault();
    event.stopPropagation();
  };
  window.addEventListener("keydown", ignore, { capture: true });
}
