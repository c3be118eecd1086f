import { validateHeaderName, validateHeaderValue } from 'node:http';
import type { Driver, Observer } from '../../src/lab/load/driver';
import { describeLoad } from '../../src/lab/load/description';
import { HttpDriver } from '../../src/lab/load/http-driver';
import { LiveDriver } from '../../src/lab/load/live-driver';
import { afterWarmup, profileLoad, PROFILES, type Load, type Profile } from '../../src/lab/load/profiles';
import { RunQueue } from '../../src/lab/load/run-queue';
import { sampleTrace } from '../../src/lab/load/sample';
import { targetOf } from '../../src/lab/load/target';
import { readTrace, type TraceSource } from '../../src/lab/trace/read';
import { fileNameOf } from '../../src/lab/trace/upload';
import { isCommand, isReset, type Message } from '../../src/messages';
import { brief, briefSeconds, describe, isClock } from '../../src/values';
import { defineNode, type Host } from '../kit/define';
import type { Options } from '../kit/settings';
import { settings } from './load-settings';
import { pathOf, serveTraces, traceOptionsOf } from './trace-routes';

type LoadOptions = Options<typeof settings>;
type LoadSource = { profile: Profile } | { trace: TraceSource; file?: string };

export const loadNode = defineNode({
  type: 'headroom-load',
  summary: 'Puts a load on a URL or a simulated fleet. It plays a profile from the Proliot paper, or your own trace.',
  input: 'start, stop, a profile or a trace',
  outputs: ['the result of each run'],
  labelledBy: 'profile',
  settings,
  setup: serveTraces,
  start(options, host) {
    const driver = driverOf(options);
    const runs = new RunQueue();
    const warmupSeconds = options.repeat ? 0 : options.warmup;
    host.status.idle('send start');

    return {
      input(msg, send) {
        if (wordOf(msg.payload) === 'stop' || isReset(msg)) return runs.stop();
        if (isCommand(msg)) return;
        const source = sourceOf(msg.payload, options, host);
        const name = typeof msg.run === 'string' && msg.run ? msg.run : 'profile' in source ? source.profile : 'trace';
        // A load that repeats never ends, so a new run replaces it.
        if (options.repeat) void runs.stop();

        return runs.add(async (signal) => {
          if ('trace' in source) host.status.waiting('reading the trace');
          const given = await loadOf(source, options, signal).finally(() => {
            if (signal.aborted) host.status.idle(`${name} stopped`);
          });
          signal.throwIfAborted();
          const load = afterWarmup(given, warmupSeconds);
          const run = { name, load, description: describeLoad(load, loadNameOf(source, msg)), warmupSeconds };
          const tally = await driver.drive(run, observerOf(host, name, load), signal);
          const ending = signal.aborted ? 'stopped' : 'done';
          host.status.idle(`${name} ${ending}: ${tally.failed} of ${tally.requests} failed`);
          send(Object.assign(msg, { run: name, payload: tally }));
        });
      },
      close: () => runs.stop(),
    };
  },
});

function driverOf(options: LoadOptions): Driver {
  const { fleet, url, authorization, method, body, think, timeout } = options;
  if (fleet?.rig.simulation) return fleet.rig.simulation;

  const headers: Record<string, string> = {};
  for (const [name, value] of Object.entries({ ...options.headers, ...(authorization && { authorization }) })) {
    validateHeaderName(name);
    validateHeaderValue(name, (headers[name] = String(value)));
  }
  const requests = { method, headers, body, think, timeout };
  if (!fleet && !URL.canParse(url)) throw new Error('Enter a whole URL, or choose a fleet');
  if (!fleet) return new HttpDriver(requests, () => url);

  const traffic = new HttpDriver(requests, (observer, signal) => targetOf(url, fleet.fleet.routers, observer, signal));
  return new LiveDriver(fleet.fleet, fleet.rig, traffic);
}

function wordOf(payload: unknown): unknown {
  return typeof payload === 'string' ? payload.trim().toLowerCase() : payload;
}

function sourceOf(payload: unknown, { profile, file }: LoadOptions, { red }: Host): LoadSource {
  if (Array.isArray(payload) || payload instanceof Uint8Array) return { trace: payload };
  if (typeof payload === 'string' && /[\r\n]/.test(payload.trim())) return { trace: payload };
  const word = wordOf(payload);
  const named = PROFILES.find((name) => name === word);
  if (named) return { profile: named };
  if (word !== 'start' && !isClock(word)) {
    throw new Error(`msg.payload must be start, stop, ${PROFILES.join(', ')} or a trace, but is ${describe(payload)}`);
  }
  if (profile === 'sample') return { trace: sampleTrace() };
  if (profile !== 'trace') return { profile };
  if (!file) throw new Error('Pick a CSV file in this node, or send its text or an array in msg.payload');
  return { trace: { file: pathOf(red, file) }, file };
}

/** The core `file in` node sends the name of the file that it has read. */
function loadNameOf(source: LoadSource, { filename }: Message): string | undefined {
  if ('profile' in source) return source.profile;
  const file = source.file ?? filename;
  return typeof file === 'string' ? fileNameOf(file) : undefined;
}

async function loadOf(source: LoadSource, options: LoadOptions, signal: AbortSignal): Promise<Load> {
  const { clients, duration, repeat } = options;
  if ('profile' in source) return { ...profileLoad(source.profile, clients, duration), repeat };
  return { ...(await readTrace(source.trace, traceOptionsOf(options), signal)), repeat };
}

function observerOf({ status }: Host, name: string, load: Load): Observer {
  let began: number | undefined;
  return {
    waiting: (reason) => status.waiting(reason),
    progress(seconds, clients, failed) {
      began ??= performance.now();
      status.ok(() => {
        const share = seconds / load.seconds;
        const elapsed = (performance.now() - began!) / 1000;
        const left = share ? `, ${briefSeconds(elapsed * (1 / share - 1))} left` : '';
        const progress = load.repeat ? '' : ` · ${Math.floor(100 * share)} %${left}`;
        return `${name}: ${brief(clients)} clients${failed ? `, ${failed} failed` : ''}${progress}`;
      });
    },
  };
}
