import { validateHeaderName, validateHeaderValue } from 'node:http';
import { resolve } from 'node:path';
import type { Driver, Observer } from '../../src/lab/load/driver';
import { HttpDriver } from '../../src/lab/load/http-driver';
import { LiveDriver } from '../../src/lab/load/live-driver';
import { profileLoad, PROFILES, type Load, type Profile } from '../../src/lab/load/profiles';
import { readTrace, type TraceSource } from '../../src/lab/trace/read';
import { isCommand, isReset, type Message } from '../../src/messages';
import { brief, briefSeconds, describe, isClock } from '../../src/values';
import { defineNode, type Host } from '../kit/define';
import type { Send } from '../kit/red';
import type { Options } from '../kit/settings';
import { settings } from './load-settings';

type LoadOptions = Options<typeof settings>;
type Order = { profile: Profile } | { trace: TraceSource };

const MOST_QUEUED = 100;

export const loadNode = defineNode({
  type: 'headroom-load',
  summary: "Puts a load on a URL or a simulated fleet: one of the Proliot paper's profiles, or your own trace.",
  input: 'start, stop, a profile or a trace',
  outputs: ['what came of each run'],
  labelledBy: 'profile',
  settings,
  start(options, host) {
    const driver = driverOf(options);
    let stopping = new AbortController();
    let last: Promise<unknown> = Promise.resolve();
    let queued = 0;
    const stop = (): void => {
      stopping.abort();
      stopping = new AbortController();
    };

    const play = async (order: Order, name: string, msg: Message, send: Send, signal: AbortSignal): Promise<void> => {
      const load = await loadOf(order, options, signal).catch((error: Error) =>
        signal.aborted ? undefined : Promise.reject(error),
      );
      if (!load || signal.aborted) return;
      const tally = await driver.drive({ name, load }, observerOf(host, name, load), signal);
      host.status.idle(`${name} ${signal.aborted ? 'stopped' : 'done'}: ${tally.failed} of ${tally.requests} failed`);
      send(Object.assign(msg, { run: name, payload: tally }));
    };
    host.status.idle('send start');

    return {
      input(msg, send) {
        if (msg.payload === 'stop' || isReset(msg)) return stop();
        if (isCommand(msg)) return;
        const order = readOrder(msg.payload, options, host);
        const name = typeof msg.run === 'string' && msg.run ? msg.run : 'profile' in order ? order.profile : 'trace';
        if (queued >= MOST_QUEUED) throw new Error(`${MOST_QUEUED} runs are waiting already`);
        // A load without an end would keep every later one waiting.
        if (options.repeat) stop();
        queued++;
        const { signal } = stopping;
        const run = last
          .then(() => (signal.aborted ? undefined : play(order, name, msg, send, signal)))
          .finally(() => queued--);
        last = run.catch(() => {});
        return run;
      },
      async close() {
        stop();
        await last;
      },
    };
  },
});

function driverOf({ fleet, url, authorization, headers: given, ...options }: LoadOptions): Driver {
  if (fleet?.rig.simulation) return fleet.rig.simulation;
  if (!URL.canParse(url)) throw new Error('Enter a URL, or choose a simulated fleet');
  const headers: Record<string, string> = {};
  for (const [name, value] of Object.entries({ ...given, ...(authorization && { authorization }) })) {
    validateHeaderName(name);
    validateHeaderValue(name, (headers[name] = String(value)));
  }
  const http = new HttpDriver({ ...options, url, headers });
  return fleet ? new LiveDriver(fleet.fleet, fleet.rig, http) : http;
}

function readOrder(payload: unknown, { profile, file }: LoadOptions, { red }: Host): Order {
  if (Array.isArray(payload) || payload instanceof Uint8Array) return { trace: payload };
  if (typeof payload === 'string' && /[\r\n]/.test(payload.trim())) return { trace: payload };
  const word = typeof payload === 'string' ? payload.trim().toLowerCase() : payload;
  const named = PROFILES.find((name) => name === word);
  if (named) return { profile: named };
  if (word !== 'start' && !isClock(word)) {
    throw new Error(`msg.payload must be start, stop, ${PROFILES.join(', ')} or a trace, but is ${describe(payload)}`);
  }
  if (profile !== 'trace') return { profile };
  if (!file) throw new Error('there is no trace: enter a CSV file, or send its text or an array in msg.payload');
  return { trace: { file: resolve(red.settings.userDir ?? '.', file) } };
}

async function loadOf(order: Order, options: LoadOptions, signal: AbortSignal): Promise<Load> {
  const { clients, duration, repeat, column, step, peak, speed } = options;
  if ('profile' in order) return { ...profileLoad(order.profile, clients, duration), repeat };
  const given = <Value>(value: Value | 'auto'): Value | undefined => (value === 'auto' ? undefined : value);
  const format = {
    decimal: given(options.decimal),
    dateOrder: given(options.dateOrder),
    timeUnit: given(options.timeUnit),
  };
  return { ...(await readTrace(order.trace, { column, step, peak, speed, ...format }, signal)), repeat };
}

function observerOf({ status }: Host, name: string, load: Load): Observer {
  let began: number | undefined;
  return {
    waiting: (reason) => status.waiting(reason),
    progress(seconds, clients, failed) {
      began ??= Date.now();
      status.ok(() => {
        const share = seconds / load.seconds;
        const left = share ? `, ${briefSeconds(((Date.now() - began!) / 1000) * (1 / share - 1))} left` : '';
        const progress = load.repeat ? '' : ` · ${Math.floor(100 * share)} %${left}`;
        return `${name}: ${brief(clients)} clients${failed ? `, ${failed} failed` : ''}${progress}`;
      });
    },
  };
}
