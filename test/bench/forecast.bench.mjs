// The deployed forecast node with no settings. The folder holds load traces, and it or its parent m4-hourly-train.csv
// and home-sensors/. PARTS=m4,traces,home,sensors,load chooses among the tables.
import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { footprint, geometricMean, print, withLoopDelay } from '#support/bench';
import { startNodeRed } from '#support/node-red';
import { sensors, seriesOf } from '#support/sensors';
import { findProgram } from '#tools/find-program';

const M4_FILE = 'm4-hourly-train.csv';
const [HOUR, DAY] = [3_600_000, 86_400_000];
const START = Date.UTC(2026, 5, 1);
const folder = process.argv[2];

const mean = (values) => values.reduce((sum, value) => sum + value, 0) / values.length;
const meanError = (outcomes, forecastAt) => mean(outcomes.map((value, step) => Math.abs(value - forecastAt(step))));
const held = (outcomes, { lower, upper }) =>
  100 * mean(outcomes.map((y, step) => lower[step] <= y && y <= upper[step]));
const linesOf = (file) => readFileSync(file, 'utf8').trim().split(/\r?\n/).slice(1);
const columnMeans = (rows) =>
  Object.fromEntries(Object.keys(rows[0]).map((key) => [key, mean(rows.map((row) => row[key]))]));

const red = await startNodeRed();
let deployed = 0;

/** Resolves when the latest node has started. */
async function deploy(horizon, withAlarm = false) {
  const id = `forecast-${deployed}`;
  await red.deploy([
    { id, type: 'headroom-forecast', horizon, wires: [['sink']] },
    ...(withAlarm ? [{ id: `${id}-alarm`, type: 'headroom-alarm', high: 1000, low: -1000, wires: [[], []] }] : []),
    { id: 'sink', type: 'change', rules: [], wires: [[]] },
  ]);
  await red.status(id, /no samples yet|series kept/, 60);
}

/** Deploys a fresh node, and gives a function that sends it messages one after another and gives their forecasts. */
async function forecaster(horizon) {
  const id = `forecast-${++deployed}`;
  await deploy(horizon);
  const run = async (RED, { id, messages }) => {
    const [node, sink] = [id, 'sink'].map(RED.nodes.getNode);
    const results = [];
    for (const msg of messages) {
      const began = performance.now();
      const { forecast } = await new Promise((resolve) => {
        sink.receive = resolve;
        node.receive(msg);
      });
      results.push({ ...forecast, ms: performance.now() - began });
    }
    return results;
  };
  return (messages) => red.evaluate(run, { id, messages });
}

async function m4() {
  const file = folder && [folder, join(folder, '..')].map((place) => join(place, M4_FILE)).find(existsSync);
  if (!file) return console.log(`M4 Hourly is left out: there is no ${M4_FILE} in or beside the folder.`);
  const all = linesOf(file).map((line) => line.replaceAll('"', '').split(',').slice(1).filter(Boolean).map(Number));
  const forecast = await forecaster(48);
  const casesAt = (back) => all.map((y) => ({ past: y.slice(0, -back), outcomes: y.slice(-back).slice(0, 48) }));
  const mase = (cases, forecastAt) =>
    mean(
      cases.map(
        ({ past, outcomes }, at) =>
          meanError(outcomes, (step) => forecastAt(at, step, past)) / meanError(past.slice(24), (step) => past[step]),
      ),
    );

  const rows = {};
  for (const back of [48, 96, 144]) {
    const cases = casesAt(back);
    const ours = await forecast(cases.map(({ past }) => ({ payload: past })));
    rows[`from ${back} h before the end`] = {
      Headroom: mase(cases, (at, step) => ours[at].values[step]),
      'as yesterday': mase(cases, (at, step, past) => past.at((step % 24) - 24)),
      'as now': mase(cases, (at, step, past) => past.at(-1)),
      'in the band, %': mean(cases.map(({ outcomes }, at) => held(outcomes, ours[at]))),
    };
  }
  print('M4 Hourly, 48 steps of its training part held out: MASE', { ...rows, mean: columnMeans(Object.values(rows)) });

  const rscript = findProgram('Rscript');
  if (!rscript) return console.log("R's stlf is left out: install r-cran-forecast.");
  const cases = casesAt(48).filter((_, at) => at % 6 === 0);
  const input = cases.map(({ past }) => `${past}\n`).join('');
  const lines = execFileSync(rscript, ['test/bench/forecast.R'], { input, encoding: 'utf8' }).trim().split('\n');
  const theirs = lines.map((line) => line.trim().split(' ').map(Number)).map(([ms, ...values]) => ({ ms, values }));
  const ours = await forecast(cases.map(({ past }) => ({ payload: past })));
  const row = (results) => ({
    ms: mean(results.map(({ ms }) => ms)),
    MASE: mase(cases, (at, step) => results[at].values[step]),
  });
  print('A first fit, on every sixth series', { Headroom: row(ours), "R's stlf, told the periods": row(theirs) });
}

async function traces() {
  if (!folder) return console.log('The load traces are left out: give their folder.');
  const rows = {};
  for (const name of readdirSync(folder).filter((file) => file.endsWith('.csv') && file !== M4_FILE)) {
    const samples = linesOf(join(folder, name)).map((line) => line.split(',').map(Number));
    const values = samples.map(([, value]) => value);
    const horizon = Math.round((6 * 3600) / (samples[1][0] - samples[0][0]));
    const day = 4 * horizon;
    const first = values.length > 2 * day ? day + horizon : horizon;
    if (values.length < first + horizon) continue;
    const origins = Array.from({ length: 30 }, (_, at) =>
      Math.round(first + ((values.length - horizon - first) * at) / 29),
    );
    const timed = samples.map(([seconds, value]) => ({ timestamp: START + seconds * 1000, value }));
    const ours = await (await forecaster(horizon))(origins.map((origin) => ({ payload: timed.slice(0, origin) })));

    const ratioFrom = (from) => {
      const error = (forecastAt) =>
        mean(
          origins.map((origin, at) =>
            meanError(values.slice(origin + from, origin + horizon), (step) => forecastAt(origin, from + step, at)),
          ),
        );
      const yesterday = first > day ? error((origin, step) => values[origin + step - day]) : Infinity;
      return (
        error((origin, step, at) => ours[at].values[step]) /
        Math.min(
          yesterday,
          error((origin) => values[origin - 1]),
        )
      );
    };
    rows[name.slice(0, -4) + (first > day ? '' : ' (no yesterday)')] = {
      'all six hours': ratioFrom(0),
      'the last half hour': ratioFrom(Math.floor((11 * horizon) / 12)),
      'in the band, %': mean(origins.map((origin, at) => held(values.slice(origin, origin + horizon), ours[at]))),
    };
  }
  const long = Object.keys(rows)
    .filter((name) => !name.endsWith(')'))
    .map((name) => rows[name]);
  const overall = Object.keys(long[0] ?? {}).map((key) => [key, geometricMean(long.map((row) => row[key]))]);
  rows['geometric mean, of those with a yesterday'] = Object.fromEntries(overall);
  print('Load traces: error over that of the better of "as now" and "as yesterday"', rows);
}

/** Real sensors with their own uneven times. The truth at any time is the last reading, unless that is three hours old. */
async function home() {
  const place = folder && [folder, join(folder, '..')].map((one) => join(one, 'home-sensors')).find(existsSync);
  if (!place) return console.log('The home sensors are left out: there is no home-sensors/ in or beside the folder.');
  const rows = {};
  for (const name of readdirSync(place)) {
    const samples = linesOf(join(place, name)).map((line) => line.split(',').map(Number));
    const timed = samples.map(([timestamp, value]) => ({ timestamp, value }));
    const indexAt = (time) => timed.findLastIndex(({ timestamp }) => timestamp <= time);
    const valueAt = (time) => {
      const reading = timed[indexAt(time)];
      return time - reading.timestamp < 3 * HOUR ? reading.value : NaN;
    };
    const [first, last] = [timed[0].timestamp + 2 * DAY, timed.at(-1).timestamp - 6 * HOUR];
    const origins = [...new Set(Array.from({ length: 61 }, (_, at) => indexAt(first + ((last - first) * at) / 60)))];
    const [{ interval }] = await (await forecaster(1))([{ payload: timed }]);
    const forecast = await forecaster(Math.ceil((6 * 3600) / interval));
    const ours = await forecast(origins.map((origin) => ({ payload: timed.slice(0, origin + 1) })));

    const cases = origins
      .flatMap((origin, at) =>
        Array.from({ length: 36 }, (_, tenMinutes) => {
          const time = timed[origin].timestamp + ((tenMinutes + 1) * HOUR) / 6;
          const { values, lower, upper, timestamp, interval } = ours[at];
          const back = Math.max(0, Math.round((timestamp - time) / 1000 / interval));
          const step = Math.max(0, values.length - 1 - back);
          const outcome = valueAt(time);
          const guesses = { ours: values[step], now: timed[origin].value, yesterday: valueAt(time - DAY) };
          return { ...guesses, outcome, tenMinutes, isHeld: lower[step] <= outcome && outcome <= upper[step] };
        }),
      )
      .filter(({ outcome, yesterday }) => !Number.isNaN(outcome + yesterday));
    const ratioOf = (some) => {
      const error = (guess) => mean(some.map((one) => Math.abs(one[guess] - one.outcome)));
      return error('ours') / Math.min(error('now'), error('yesterday'));
    };
    rows[name.slice(0, -4)] = {
      'all six hours': ratioOf(cases),
      'the last half hour': ratioOf(cases.filter(({ tenMinutes }) => tenMinutes >= 33)),
      'in the band, %': 100 * mean(cases.map(({ isHeld }) => isHeld)),
    };
  }
  const title = 'Home sensors: error over that of the better of "as now" and "as yesterday"';
  print(title, { ...rows, mean: columnMeans(Object.values(rows)) });
}

async function madeUpSensors() {
  const [length, horizon, first] = [1500, 24, 100];
  const forecast = await forecaster(horizon);
  const rows = {};
  for (const topic of Object.keys(sensors)) {
    const values = seriesOf(topic, length + horizon, { seed: Number(process.env.SEED ?? 7) });
    const ours = await forecast(
      values.slice(0, length).map((payload, at) => ({ topic, payload, timestamp: START + at * HOUR })),
    );
    const score = (of) =>
      mean(
        ours
          .slice(first)
          .map((one, index) => of(values.slice(first + index + 1).slice(0, horizon), first + index, one)),
      );
    const error = (forecastAt) =>
      score((outcomes, at, one) => meanError(outcomes, (step) => forecastAt(at, step, one)));
    const baseline = Math.min(
      error((at) => values[at]),
      error((at, step) => values[at + 1 + step - DAY / HOUR]),
    );
    rows[topic] = {
      error: error((at, step, one) => one.values[step]) / baseline,
      'in the band, %': score((outcomes, at, one) => held(outcomes, one)),
      'unusual, %': 100 * mean(ours.map(({ unusual }) => unusual)),
      cycles: ours.at(-1).periods.join(', '),
    };
  }
  print('Made-up sensors, a sample at a time, a day ahead: error over that of the better baseline', rows);
}

/** Inside Node-RED: sends 1,000 samples a second, ten at a time, to the topics in turn. */
async function feed(RED, { id, series, start, from, seconds, topics }) {
  const [node, alarm, sink] = [id, `${id}-alarm`, 'sink'].map(RED.nodes.getNode);
  const delays = [];
  // The alarm node sends only events, so the answers are counted on their way to it.
  sink.receive = (msg) => {
    delays.push(performance.now() - msg.sent);
    alarm.receive(msg);
  };
  const pause = (ms) => new Promise((resolve) => setTimeout(resolve, ms));
  const [began, cpu] = [performance.now(), process.cpuUsage()];
  for (let count = 0; count < seconds * 1000; count++) {
    if (count % 10 === 0) await pause(began + count - performance.now());
    const [topic, step] = [count % topics, from + Math.floor(count / topics)];
    const payload = series[topic % series.length][step];
    node.receive({ topic, payload, timestamp: start + 1000 * step, sent: performance.now() });
  }
  while (delays.length < seconds * 1000) await pause(10);
  const { user, system } = process.cpuUsage(cpu);
  const p99 = delays.sort((a, b) => a - b)[Math.floor(0.99 * delays.length)];
  return { 'CPU, % of a core': (user + system) / 10 / (performance.now() - began), 'answer p99, ms': p99 };
}

/** Inside Node-RED: gives each topic its history, which the answer to an array shows to have been taken. */
async function fill(RED, { id, series, start, past, topics }) {
  const [node, sink] = [id, 'sink'].map(RED.nodes.getNode);
  for (let topic = 0; topic < topics; topic++) {
    const values = series[topic % series.length].slice(0, past);
    node.receive({ topic, history: values.map((value, step) => ({ timestamp: start + 1000 * step, value })) });
    await new Promise((resolve) => {
      sink.receive = resolve;
      node.receive({ payload: [0] });
    });
  }
}

async function load() {
  // With 1,000 topics, 5,000 samples is all that one keeps.
  const [topics, seconds, past] = [1000, 10, 4900];
  const series = Object.keys(sensors).map((name) => seriesOf(name, past + 1700, { day: 60 }));
  const rows = {};
  const measure = async (name, action) => {
    const began = performance.now();
    const { result, p99, max } = await withLoopDelay(red, action);
    assert.deepEqual(red.errors(), []);
    const took = (performance.now() - began) / 1000;
    const { rss } = await footprint(red);
    rows[name] = { s: took, ...result, 'loop held p99, ms': p99, 'longest, ms': max, 'resident, MB': rss };
  };
  const given = (rest) => ({ id: `forecast-${deployed}`, series, start: START, topics, seconds, past, ...rest });
  const feedFrom = (from, rest) => () => red.evaluate(feed, given({ from, ...rest }));

  deployed++;
  await deploy(15, true);
  await measure('from empty', feedFrom(0));
  await measure('taking full histories', () => red.evaluate(fill, given()));
  await measure('saving and loading', () => deploy(15, true));
  await measure('first samples after loading', feedFrom(past));
  await measure('full', feedFrom(past + seconds));
  // A full topic is fitted again about every 1,200 samples. With 20 of the topics, that happens within the measurement.
  await measure('full, with renewed fits', feedFrom(past + 2 * seconds, { topics: 20, seconds: 32 }));
  print('1,000 topics through forecast and alarm, at a sample a second each: all of Node-RED', rows);
}

try {
  const parts = { m4, traces, home, sensors: madeUpSensors, load };
  for (const name of process.env.PARTS?.split(',') ?? Object.keys(parts)) await parts[name]();
} finally {
  await red.stop();
}
