/**
 * The rate of events that come at random. It is the mean of the latest samples. Older samples are included while they
 * agree with the newer samples, so a steady rate is measured precisely and a real change is followed at once.
 */
import { clamp } from '../../values';
import { deviationOf } from './traffic';

/** A mean of this many events over this many seconds is precise enough. Its standard deviation is 7 % at most. */
const ENOUGH = { events: 200, seconds: 10 };
/** Rates agree within this many standard deviations. With 2, a chance dip left a simulated fleet too small. */
const DEVIATIONS = 2.5;
/** Older samples say little about the present. */
const MAX_SECONDS = 120;
const MAX_SAMPLES = 120;

export class ArrivalRate {
  /** The newest sample is first. */
  private readonly samples: { events: number; seconds: number }[] = [];

  /** Takes a sample, and returns the events in one second. */
  update(newEvents: number, newSeconds: number): number {
    if (this.samples.unshift({ events: newEvents, seconds: newSeconds }) > MAX_SAMPLES) this.samples.pop();
    let [events, seconds, rate, low, high] = [0, 0, 0, 0, Infinity];
    for (const sample of this.samples) {
      events += sample.events;
      seconds += sample.seconds;
      low = Math.max(low, (events - DEVIATIONS * deviationOf(events)) / seconds);
      high = Math.min(high, (events + DEVIATIONS * deviationOf(events)) / seconds);
      if (low > high) break;
      rate = clamp(events / seconds, low, high);
      if (seconds >= (events >= ENOUGH.events ? ENOUGH.seconds : MAX_SECONDS)) break;
    }
    return rate;
  }
}
