/** A watch for each topic, all reporting to one list of alarms. */
import * as v from 'valibot';
import type { Sample } from '../messages/alarm';
import { HOUR_MS } from '../messages/time';
import type { AlarmList, Clock } from './alarm-list';
import { Devices } from './devices';
import type { Limits } from './limits';
import { Watch, watchSchema, type WatchState } from './watch';

export const MAX_TOPICS = 10_000;
/** At the limit, a topic with no listed alarm gives up its place after this long without a sample. */
const STALE_MS = HOUR_MS;

/** When a broker fails, all topics fall silent together. They are then raised over several calls, to keep each call short. */
const MAX_CHANGES_PER_WAIT = 1000;

export const topicEntrySchema = v.tuple([v.string(), watchSchema]);
export type TopicEntry = v.InferOutput<typeof topicEntrySchema>;

export class Monitor {
  private readonly watches = new Map<string, Watch>();
  private readonly devices: Devices;

  constructor(
    private readonly list: AlarmList,
    private readonly limitsOf: (topic: string) => Limits,
  ) {
    this.devices = new Devices(list);
  }

  get topicCount(): number {
    return this.watches.size;
  }

  restore([topic, state]: TopicEntry, now: number): void {
    this.open(topic, state, now);
  }

  observe(topic: string, sample: Sample, now: number): void {
    (this.watches.get(topic) ?? this.open(topic, sample, now)).observe(sample, now);
  }

  /** Lets time pass: delays end, sensors fall silent, and shelved alarms return. */
  wait(clock: Clock): void {
    const isFull = this.watches.size >= MAX_TOPICS;
    const lastRevision = this.list.revision + MAX_CHANGES_PER_WAIT;
    for (const [topic, watch] of this.watches) {
      if (this.list.revision >= lastRevision) break;
      watch.wait(clock.now);
      if (isFull && watch.quietMs(clock.now) > STALE_MS && !this.isListed(topic, watch)) this.close(topic, watch);
    }
    this.list.wait(clock);
  }

  /** Forgets a topic with its fields and their alarms, or all topics. */
  forget(topic: string | undefined, clock: Clock): void {
    for (const [own, watch] of this.watches) {
      if (topic !== undefined && own !== topic && watch.device !== topic) continue;
      this.close(own, watch);
      this.list.forget({ topic: own }, clock);
    }
    this.list.forget({ topic }, clock);
  }

  *entries(): Generator<TopicEntry> {
    for (const [topic, watch] of this.watches) yield [topic, watch.state()];
  }

  private isListed(topic: string, { device = topic }: Watch): boolean {
    return this.list.has(topic) || this.list.has(device);
  }

  private close(topic: string, { device }: Watch): void {
    this.watches.delete(topic);
    if (device !== undefined) this.devices.forget(device);
  }

  private open(topic: string, from: Sample | WatchState, now: number): Watch {
    if (this.watches.size >= MAX_TOPICS) {
      throw new Error(
        `Too many topics: ${MAX_TOPICS} are watched. Send msg.reset with a topic that is no longer in use`,
      );
    }
    const { list, devices } = this;
    const [limits, active] = [this.limitsOf(topic), list.activeOf(topic)];
    const watch = new Watch({ limits, devices, active, report: (change) => list.apply(topic, change) }, from, now);
    this.watches.set(topic, watch);
    return watch;
  }
}
