/** What a scrolled list shows of its entries. */

export const ROUNDING_PIXELS = 2;

/** Whether the entry shows from its start: all of it, or as much as the list has room for. */
export function isInSight(entry: Element, list: Element): boolean {
  const [box, room] = [entry.getBoundingClientRect(), list.getBoundingClientRect()];
  const gap = box.top - room.top;
  return gap > -ROUNDING_PIXELS && (gap < ROUNDING_PIXELS || box.bottom < room.bottom + ROUNDING_PIXELS);
}

export function isPartlyInSight(entry: Element, list: Element): boolean {
  const [box, room] = [entry.getBoundingClientRect(), list.getBoundingClientRect()];
  return box.top < room.bottom && box.bottom > room.top;
}

/** Unlike `scrollIntoView`, this moves nothing around the list. */
export function scrollToStart(entry: Element, list: Element): void {
  list.scrollBy(0, entry.getBoundingClientRect().top - list.getBoundingClientRect().top);
}
