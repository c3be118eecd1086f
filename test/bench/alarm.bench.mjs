// npm run bench -- alarm FOLDER, where the folder holds anomalies/ (NAB's series with an index.json) and home-sensors/.
// Without a folder it measures only the cost.
import { readdirSync } from 'node:fs';
import { join } from 'node:path';
import { AnomalyDetector, isUnusual, TUNING } from '#src/alarm/detector';
import { CLEARING_SCORE } from '#src/alarm/unusual';
import { Plant } from '#support/alarms';
import { print, withLoopDelay } from '#support/bench';
import { normalise, readLabelled, readSamples, scoreSeries } from '#support/nab';
import { startNodeRed } from '#support/node-red';
import { sleep, until } from '#support/wait';

const WEEK_MS = 7 * 86_400_000;
const GRID = {
  margin: [0.08, 0.12, 0.16, 0.2],
  evidence: [25, 50, 100],
  halfLifeDays: [20, 45, 90],
  blockSamples: [12, 24, 48],
};
/** An incident ends after this many samples with a low score, as in the alarm node. */
const QUIET_SAMPLES = 12;

const total = (results, field) => results.reduce((sum, result) => sum + result[field], 0);
const summary = (results) => ({
  score: normalise(results),
  found: `${total(results, 'found')} of ${total(results, 'windows')}`,
  'false alarms': total(results, 'falseAlarms'),
});

function detect({ times, values }, tuning, sensitivity = 'normal') {
  const detector = new AnomalyDetector(undefined, tuning);
  let lastSign = -Infinity;
  return [...times.keys()].filter((row) => {
    const score = detector.observe(times[row], values[row]);
    const isActive = row - lastSign <= QUIET_SAMPLES;
    const isRaised = !isActive && isUnusual(score, sensitivity);
    if (isRaised || (isActive && score > CLEARING_SCORE)) lastSign = row;
    return isRaised;
  });
}

/** Each group of series is scored with the constants that are best on all the other groups. */
function crossValidate(series, tried, groupOf) {
  return series.map((one, at) => {
    const elsewhere = (results) => normalise(results.filter((_, other) => groupOf(series[other]) !== groupOf(one)));
    return tried.reduce((best, results) => (elsewhere(results) > elsewhere(best) ? results : best))[at];
  });
}

/** The rows at which a deployed flow raised an alarm of any kind, for each series. */
async function raisedInFlow(red, series, first) {
  await red.deploy([]);
  await red.deploy([
    { id: 'forecast', type: 'headroom-forecast', wires: [['alarm']] },
    { id: 'alarm', type: 'headroom-alarm', wires: [['events'], []] },
    { id: 'done', type: 'complete', scope: ['alarm'], wires: [['last']] },
    { id: 'last', type: 'switch', property: 'last', rules: [{ t: 'true' }], wires: [['finished']] },
  ]);
  const raised = [];
  for (const { name, times, values } of series) {
    const messages = times.map((timestamp, row) => ({ topic: name, timestamp, payload: values[row], row }));
    for (let at = 0; at < messages.length; at += 2000) {
      const batch = messages.slice(at, at + 2000);
      batch.at(-1).last = true;
      await red.send(first, ...batch);
      await red.next('finished', 300);
    }
    await red.send('alarm', { topic: name, reset: true, last: true });
    await red.next('finished');
    const events = red.received('events').splice(0);
    raised.push(events.filter(({ alarm }) => alarm.event === 'raised').map(({ row }) => row));
  }
  return raised;
}

async function scoreNab(red, folder) {
  const series = readLabelled(folder);
  const scored = (rowsOf) => series.map((one, at) => scoreSeries(one, rowsOf(one, at)));
  const tunings = Object.entries(GRID).reduce(
    (all, [name, values]) => all.flatMap((tuning) => values.map((value) => ({ ...tuning, [name]: value }))),
    [{}],
  );
  const tried = tunings.map((tuning) => scored((one) => detect(one, tuning)));
  const [afterForecast, alone] = [
    await raisedInFlow(red, series, 'forecast'),
    await raisedInFlow(red, series, 'alarm'),
  ];
  const published = Object.keys(series[0].published).map((name) => [
    `${name}, published`,
    { score: normalise(series.map((one) => ({ ...scoreSeries(one, []), raw: one.published[name] }))) },
  ]);
  print(`NAB's standard profile, on ${series.length} series`, {
    'forecast → alarm, deployed': summary(scored((_, at) => afterForecast[at])),
    'alarm alone, deployed': summary(scored((_, at) => alone[at])),
    'leaving out one series': summary(crossValidate(series, tried, ({ name }) => name)),
    'leaving out one source': summary(crossValidate(series, tried, ({ name }) => name.split(/[-_]/)[0])),
    [`mean of all ${tried.length} tunings`]: { score: normalise(tried.flat()) },
    'low sensitivity': summary(scored((one) => detect(one, TUNING, 'low'))),
    'high sensitivity': summary(scored((one) => detect(one, TUNING, 'high'))),
    ...Object.fromEntries(published),
  });
}

/** Played as if live, so that the gaps in a recording count as silence. */
function countAtHome(folder) {
  const rows = readdirSync(folder).map((name) => {
    const { times, values } = readSamples(join(folder, name));
    const plant = new Plant();
    plant.clock.time = times[0];
    values.forEach((value, row) => plant.play([value], { seconds: (times[row] - plant.clock.time) / 1000 }));
    const events = plant.take();
    const [unusual, stuck, silent] = ['unusual', 'stuck', 'silent'].map(
      (kind) => events.filter((event) => event === `${kind} raised`).length,
    );
    return [name, { weeks: (times.at(-1) - times[0]) / WEEK_MS, unusual, stuck, silent }];
  });
  const fields = Object.keys(rows[0][1]);
  rows.push([
    'all',
    Object.fromEntries(
      fields.map((field) => [
        field,
        total(
          rows.map(([, row]) => row),
          field,
        ),
      ]),
    ),
  ]);
  for (const [, row] of rows) row['a week'] = (row.unusual + row.stuck + row.silent) / row.weeks;
  print('Alarms of healthy home sensors', Object.fromEntries(rows));
}

/** Gives each of 1,000 topics a history, and then a sample a second. */
async function measureCost(red, first) {
  await red.deploy([]);
  await red.deploy([
    { id: 'forecast', type: 'headroom-forecast', wires: [['alarm']] },
    { id: 'alarm', type: 'headroom-alarm', high: 30, low: 10, wires: [[], []] },
  ]);
  const play = async (RED, { first, seconds, past }) => {
    const sample = () => 20 + Math.random();
    const start = performance.now();
    for (let tenth = 0; tenth < 10 * seconds; tenth++) {
      for (let topic = tenth % 10; topic < 1000; topic += 10) {
        const history = past && Array.from({ length: past }, sample);
        RED.nodes.getNode(first).receive({ topic: `sensor/${topic}`, payload: sample(), ...(past && { history }) });
      }
      await new Promise((resolve) => setTimeout(resolve, start + 100 * (tenth + 1) - performance.now()));
    }
  };
  const cpuSeconds = () => red.evaluate(() => (process.cpuUsage().user + process.cpuUsage().system) / 1e6);
  const isIdle = async () => {
    const before = await cpuSeconds();
    await sleep(500);
    return (await cpuSeconds()) - before < 0.03;
  };
  await red.evaluate(play, { first, seconds: 1, past: 2000 });
  await until(isIdle, 'the histories to be fitted', 300);
  await red.evaluate(play, { first, seconds: 5 });
  const [before, seconds] = [await cpuSeconds(), 10];
  const { max } = await withLoopDelay(red, () => red.evaluate(play, { first, seconds }));
  return { '% of a core': (100 * ((await cpuSeconds()) - before)) / seconds, 'longest hold, ms': max };
}

const [folder] = process.argv.slice(2);
const red = await startNodeRed();
try {
  if (folder) {
    await scoreNab(red, join(folder, 'anomalies'));
    countAtHome(join(folder, 'home-sensors'));
  }
  print('1,000 topics at a sample a second', {
    'alarm alone': await measureCost(red, 'alarm'),
    'forecast → alarm': await measureCost(red, 'forecast'),
  });
} finally {
  await red.stop();
}
