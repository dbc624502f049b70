/** A selection stays while the text under it grows. The browser drops it when a text node is given new data. */

export function keepSelection(): void {
  let ends: [Node, number, Node, number] | undefined;
  document.addEventListener("selectionchange", () => {
    const now = getSelection();
    ends = undefined;
    if (now?.anchorNode && now.focusNode && !now.isCollapsed) {
      ends = [now.anchorNode, now.anchorOffset, now.focusNode, now.focusOffset];
    }
  });
  new MutationObserver((changes) => {
    const touched = changes.filter(({ target }) => target.isConnected && ends?.includes(target));
    if (!ends || !touched.length || !ends[0].isConnected || !ends[2].isConnected) return;
    const hasOnlyGrown = touched.every(({ target, oldValue }) => target.nodeValue?.startsWith(oldValue ?? ""));
    if (hasOnlyGrown) getSelection()?.setBaseAndExtent(...ends);
  }).observe(document.body, { subtree: true, characterDataOldValue: true });
}
