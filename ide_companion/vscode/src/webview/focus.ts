/** The keyboard's focus in the page. */

import { send } from "./host";

export function reportFocus(): void {
  const report = () => send({ type: "focused", hasFocus: document.hasFocus() });
  for (const event of ["focus", "blur"]) window.addEventListener(event, report);
  report();
}

/** The prompt takes the focus when nothing else in the page has it, as after an approval's button has gone. */
export function keepFocus(): void {
  let focused: Element | undefined;
  document.addEventListener("focusin", ({ target }) => {
    focused = target as Element;
  });
  window.addEventListener("focus", () => {
    if (document.activeElement === document.body) document.getElementById("prompt")?.focus();
  });
  new MutationObserver(() => {
    if (!focused || (focused.isConnected && !focused.matches(":disabled"))) return;
    const isNowhere = document.activeElement === document.body || document.activeElement === focused;
    focused = undefined;
    if (isNowhere && document.hasFocus()) document.getElementById("prompt")?.focus();
  }).observe(document.body, { subtree: true, childList: true, attributeFilter: ["disabled"] });
}
