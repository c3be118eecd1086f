/** What a chart holds of the messages without a run: one drawing, on clock time, that never ends. */
import type { Additions } from './additions';
import { Drawing } from './drawing';
import { thinByAge } from './thinning';
import type { Mark } from './types';

/** A pause of this many usual intervals is an outage. A sample or two may be lost without one. */
const OUTAGE_INTERVALS = 4;
/** Milliseconds. A busy Node-RED can be late by less than this, and two wires can swap their messages. */
const JITTER_MS = 2000;
/** The usual interval is the longest recent one. It shrinks by this factor at each sample, so one early sample changes it little. */
const INTERVAL_FADE = 0.9;

export interface Timeline {
  start: number;
  latest: number;
  /** The usual milliseconds between a loop's samples, or 0 if it is not known. */
  interval: number;
  /** When the latest message came, which a simulated plant's timestamps do not tell. */
  receivedAt: number;
}

export class LiveData {
  readonly drawing: Drawing;

  constructor(
    readonly timeline: Timeline,
    marks: Mark[] = [],
  ) {
    this.drawing = new Drawing(thinByAge, marks);
  }

  add(additions: Additions, isFromLoop: boolean, limit: number, now: number): void {
    const { timeline } = this;
    const { time } = additions;
    this.drawing.checkRoom(additions);
    if (isFromLoop) this.followLoop(time, now);
    this.drawing.add(additions, limit);
    timeline.start = Math.min(timeline.start, time);
    timeline.latest = Math.max(timeline.latest, time);
    timeline.receivedAt = now;
  }

  isSilent(now: number): boolean {
    return this.isOutage(now - this.timeline.receivedAt);
  }

  private isOutage(pause: number): boolean {
    const { interval } = this.timeline;
    return interval > 0 && pause > Math.max(JITTER_MS, OUTAGE_INTERVALS * interval);
  }

  private followLoop(time: number, now: number): void {
    const { timeline, drawing } = this;
    const pause = time - timeline.latest;

    // A simulated plant runs ahead of the clock and falls back when it starts again, as does a clock that is set back.
    if (pause < -JITTER_MS && timeline.latest > now + JITTER_MS) {
      drawing.truncate(time);
      drawing.breakLines();
      timeline.latest = time;
    } else if (this.isOutage(pause)) {
      drawing.breakLines();
      timeline.interval *= 2;
    } else if (pause > 0) {
      timeline.interval = Math.max(pause, INTERVAL_FADE * timeline.interval);
    }
  }
}
