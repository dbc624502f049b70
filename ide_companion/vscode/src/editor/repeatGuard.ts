/** Tells a deliberate answer from the second half of a double click, a held key, or one meant for what was there before. */

/** This many refusals in a row are a held key, in whose repeats a busy machine can leave long gaps. */
const HELD_REFUSALS = 5;
const HELD_MILLISECONDS = 3000;

export class RepeatGuard {
  private disturbedAt = Number.NEGATIVE_INFINITY;
  private refusals = 0;

  constructor(private readonly quietMilliseconds: number) {}

  /** What an answer would land on has just changed. */
  disturb(): void {
    this.disturbedAt = performance.now();
  }

  /** Whether all was quiet before this attempt. A refused attempt counts too, so a held key never gets through. */
  allows(): boolean {
    const needed = this.refusals < HELD_REFUSALS ? this.quietMilliseconds : HELD_MILLISECONDS;
    const wasQuiet = performance.now() - this.disturbedAt >= needed;
    this.refusals = wasQuiet ? 0 : this.refusals + 1;
    this.disturb();
    return wasQuiet;
  }
}
