// The alarm node's logic without Node-RED, on a clock that the test moves.
import { AlarmList, listEntrySchema } from '#src/alarm/alarm-list';
import { limitsByTopic } from '#src/alarm/limits';
import { Monitor, topicEntrySchema } from '#src/alarm/monitor';
import * as v from 'valibot';

export const START = Date.UTC(2024, 0, 1);
const DEFAULTS = { predicted: true, unusual: true, silent: true, stuck: true, sensitivity: 'normal' };

export class Plant {
  events = [];
  clock = { time: START, now: 0 };

  constructor(settings = {}) {
    this.settings = settings;
    this.#start([], []);
  }

  /** Sends the values `seconds` apart, as they would arrive live. `forecastInfoOf` gives a sample's forecast. */
  play(values, { seconds = 60, topic = 'sensor', forecastInfoOf } = {}) {
    for (const [index, value] of values.entries()) {
      this.wait(seconds);
      this.monitor.observe(
        topic,
        { time: this.clock.time, value, forecast: forecastInfoOf?.(value, index) },
        this.clock.now,
      );
    }
    return this;
  }

  /** Sends each object's fields as one message of a device. */
  playFields(device, objects, { seconds = 60 } = {}) {
    for (const object of objects) {
      const { time, now } = this.wait(seconds).clock;
      for (const [field, value] of Object.entries(object))
        this.monitor.observe(`${device}/${field}`, { time, value, device }, now);
    }
    return this;
  }

  wait(seconds) {
    this.clock = { time: this.clock.time + 1000 * seconds, now: this.clock.now + 1000 * seconds };
    this.monitor.wait(this.clock);
    return this;
  }

  /** The state goes through JSON and its schemas. With `crash`, what was learned is lost and only the list is kept. */
  restart({ seconds = 0, crash = false } = {}) {
    const stored = (schema, entries) => JSON.parse(JSON.stringify([...entries])).map((entry) => v.parse(schema, entry));
    this.clock = { time: this.clock.time + 1000 * seconds, now: 0 };
    this.#start(
      stored(listEntrySchema, this.list.state()),
      crash ? [] : stored(topicEntrySchema, this.monitor.entries()),
    );
    return this;
  }

  /** The events since the last call, each as "high raised". */
  take() {
    return this.events.splice(0).map(({ kind, event }) => `${kind} ${event}`);
  }

  #start(alarms, topics) {
    this.list = new AlarmList((event) => this.events.push(event), alarms, this.clock);
    this.monitor = new Monitor(this.list, limitsByTopic({ ...DEFAULTS, ...this.settings }, this.settings.limits ?? {}));
    for (const entry of topics) this.monitor.restore(entry, this.clock.now);
  }
}
