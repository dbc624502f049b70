/** When the control that has the focus goes, as an approval's button does, the prompt takes it. */

export function keepFocus(): void {
  let focused: Element | undefined;
  document.addEventListener("focusin", ({ target }) => {
    focused = target as Element;
  });
  new MutationObserver(() => {
    if (!focused || (focused.isConnected && !focused.matches(":disabled"))) return;
    const isNowhere = document.activeElement === document.body || document.activeElement === focused;
    focused = undefined;
    if (isNowhere && document.hasFocus()) document.getElementById("prompt")?.focus();
  }).observe(document.body, { subtree: true, childList: true, attributeFilter: ["disabled"] });
}
