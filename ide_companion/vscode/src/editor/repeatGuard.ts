/** Tells a deliberate answer from the second half of a double click, a held key, or one meant for what was there before. */

export class RepeatGuard {
  private disturbedAt = Number.NEGATIVE_INFINITY;

  constructor(private readonly quietMilliseconds: number) {}

  /** What an answer would land on has just changed. */
  disturb(): void {
    this.disturbedAt = performance.now();
  }

  /** Whether all was quiet before this attempt. A refused attempt counts too, so a held key never gets through. */
  allows(): boolean {
    const wasQuiet = performance.now() - this.disturbedAt >= this.quietMilliseconds;
    this.disturb();
    return wasQuiet;
  }
}
