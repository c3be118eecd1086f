// What the benchmarks share.
export const median = (values) => values.toSorted((a, b) => a - b)[values.length >> 1];
export const geometricMean = (values) =>
  Math.exp(values.reduce((sum, value) => sum + Math.log(value), 0) / values.length);

/** Prints rows by name, with numbers cut to three digits. */
export function print(title, rows) {
  const short = (value) =>
    typeof value !== 'number' ? value : value >= 1000 ? Math.round(value) : Number(value.toPrecision(3));
  const cells = (row) => Object.fromEntries(Object.entries(row).map(([column, value]) => [column, short(value)]));
  console.log(title);
  console.table(Object.fromEntries(Object.entries(rows).map(([name, row]) => [name, cells(row)])));
}

/** The median of each contender's results, over rounds in which they take turns. */
export async function inTurns(contenders, rounds = 3) {
  const results = Object.fromEntries(Object.keys(contenders).map((name) => [name, []]));
  while (rounds--) for (const [name, run] of Object.entries(contenders)) results[name].push(await run());
  return Object.fromEntries(Object.entries(results).map(([name, values]) => [name, median(values)]));
}

/** Runs `action`, and adds how long Node-RED's event loop was held meanwhile, in ms beyond the monitor's own 1 ms. */
export async function withLoopDelay(red, action) {
  await red.evaluate(
    () => void (globalThis.delay = require('node:perf_hooks').monitorEventLoopDelay({ resolution: 1 })).enable(),
  );
  const result = await action();
  const [p99, max] = await red.evaluate(
    () => globalThis.delay.disable() && [globalThis.delay.percentile(99), globalThis.delay.max],
  );
  return { result, p99: Math.max(0, p99 / 1e6 - 1), max: Math.max(0, max / 1e6 - 1) };
}

/** Node-RED's heap after a collection and its resident memory, in MB, and its handles. */
export const footprint = (red) =>
  red.evaluate(() => {
    globalThis.gc();
    const { heapUsed, rss } = process.memoryUsage();
    return { heap: heapUsed / 2 ** 20, rss: rss / 2 ** 20, handles: process.getActiveResourcesInfo().length };
  });
