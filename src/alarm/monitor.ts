/** Has one `TopicMonitor` for each topic. All of them report to one list of alarms. */
import * as v from 'valibot';
import { MAX_TOPICS, STALE_MS } from '../forecast/topics';
import type { AlarmSelection, Sample } from '../messages/alarm';
import type { AlarmList, Clock } from './alarm-list';
import { Devices } from './devices';
import type { Limits } from './limits';
import { TopicMonitor, topicStateSchema, type TopicState } from './topic-monitor';

/** When a broker fails, all topics fall silent together. They are then raised over several calls, to keep each call short. */
const MAX_CHANGES_PER_WAIT = 1000;

export const topicEntrySchema = v.tuple([v.string(), topicStateSchema]);
export type TopicEntry = v.InferOutput<typeof topicEntrySchema>;

export class Monitor {
  private readonly monitors = new Map<string, TopicMonitor>();
  private readonly devices: Devices;

  constructor(
    private readonly list: AlarmList,
    private readonly limitsOf: (topic: string) => Limits,
  ) {
    this.devices = new Devices(list);
  }

  get topicCount(): number {
    return this.monitors.size;
  }

  restore([topic, state]: TopicEntry, now: number): void {
    this.open(topic, state, now);
  }

  observe(topic: string, sample: Sample, now: number): void {
    (this.monitors.get(topic) ?? this.open(topic, sample, now)).observe(sample, now);
  }

  /** Call this regularly. It ends delays, finds silent sensors, and returns shelved alarms. */
  wait(clock: Clock): void {
    const isFull = this.monitors.size >= MAX_TOPICS;
    const lastRevision = this.list.revision + MAX_CHANGES_PER_WAIT;
    for (const [topic, monitor] of this.monitors) {
      if (this.list.revision >= lastRevision) break;
      monitor.wait(clock.now);
      if (isFull && monitor.quietMs(clock.now) > STALE_MS && !this.isListed(topic, monitor)) this.close(topic, monitor);
    }
    this.list.wait(clock);
  }

  /** Widens a selection, so that a command for a device also applies to its fields. */
  withFields(selection: AlarmSelection): AlarmSelection {
    const fields = [...this.monitors].filter(([, { device }]) => device === selection.topic).map(([topic]) => topic);
    return { ...selection, fields };
  }

  /** Forgets a topic with its fields and their alarms, or all topics. */
  forget(topic: string | undefined, clock: Clock): void {
    this.list.forget(this.withFields({ topic }), clock);
    for (const [own, monitor] of this.monitors) {
      if (topic === undefined || own === topic || monitor.device === topic) this.close(own, monitor);
    }
  }

  *entries(): Generator<TopicEntry> {
    for (const [topic, monitor] of this.monitors) yield [topic, monitor.state()];
  }

  private isListed(topic: string, { device = topic }: TopicMonitor): boolean {
    return this.list.has(topic) || this.list.has(device);
  }

  private close(topic: string, { device }: TopicMonitor): void {
    this.monitors.delete(topic);
    if (device !== undefined) this.devices.forget(device);
  }

  private open(topic: string, from: Sample | TopicState, now: number): TopicMonitor {
    if (this.monitors.size >= MAX_TOPICS) {
      throw new Error(
        `Too many topics: ${MAX_TOPICS} are watched. Send msg.reset with a topic that is no longer in use`,
      );
    }
    const { list, devices } = this;
    const [limits, active] = [this.limitsOf(topic), list.activeOf(topic)];
    const monitor = new TopicMonitor(
      { limits, devices, active, report: (change) => list.apply(topic, change) },
      from,
      now,
    );
    this.monitors.set(topic, monitor);
    return monitor;
  }
}
