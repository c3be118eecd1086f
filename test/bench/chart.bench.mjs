// What a chart costs the flows that share its event loop: to take messages, to be read, and to be saved and restored.
import { statSync } from 'node:fs';
import { join } from 'node:path';
import { withLoopDelay } from '#support/bench';
import { startNodeRed } from '#support/node-red';

/** Inside Node-RED: sends a Proliot loop's decisions, ten seconds apart, and returns the CPU µs for each. */
async function feed(RED, { runs, samples }) {
  const node = RED.nodes.getNode('node');
  const before = process.cpuUsage();
  for (let run = 0; run < Math.max(1, runs); run++) {
    for (let step = 0; step < samples; step++) {
      const [cpu, timestamp] = [50 + 40 * Math.sin(step * step + run), 1e12 + step * 1e4];
      const values = Array(15).fill(cpu);
      node.receive({
        ...(runs && { run: `run ${run}`, complete: step === samples - 1 }),
        ...{ payload: 2 + (step % 500 ? 0 : 1), timestamp, smoothed: cpu, fleet: { ready: 2, booting: 0 } },
        forecast: { value: cpu, timestamp: timestamp + 15e4, interval: 10, values, lower: values, upper: values },
        decision: { cpu, upper: 80, lower: 20, reason: 'within the thresholds' },
      });
      if (step % 10 === 0) await new Promise(setImmediate);
    }
  }
  const { user, system } = process.cpuUsage(before);
  return (user + system) / Math.max(1, runs) / samples;
}

const cases = [
  ['Core change node, for scale', 'change', { runs: 0, samples: 60_480 }],
  ['An hour of live data', 'headroom-chart', { runs: 0, samples: 360 }],
  ['Ten weeks of live data', 'headroom-chart', { runs: 0, samples: 604_800 }],
  ['6 runs of 43 samples', 'headroom-chart', { runs: 6, samples: 43 }],
  ['200 runs of 2,000 samples', 'headroom-chart', { runs: 200, samples: 2000 }],
];

const red = await startNodeRed();
try {
  console.log(
    '| Case | CPU µs a message | Saved, MB | Event loop held while fed, ms | While saved, restored and read, ms |',
  );
  console.log('|---|---|---|---|---|');
  for (const [name, type, size] of cases) {
    const deploy = (disabled) => red.deploy([{ id: 'node', type, rules: [], d: disabled, wires: [] }]);
    await red.deploy([]);
    await deploy(false);
    if (type !== 'change') await red.status('node', /waiting/);
    const fed = await withLoopDelay(red, () => red.evaluate(feed, size));
    const reloaded = await withLoopDelay(red, async () => {
      await deploy(true);
      await deploy(false);
      if (type === 'change') return;
      await red.status('node', /waiting/, 120);
      await (await fetch(`${red.url}/headroom/charts/node/run?name=${size.runs ? 'run 0' : ''}`)).json();
    });
    const saved = type === 'change' ? 0 : statSync(join(red.userDir, 'headroom/node.state')).size / 2 ** 20;
    const figures = [fed.result, saved, fed.max, reloaded.max].map((figure) => figure.toFixed(1));
    console.log(`| ${[name, ...figures].join(' | ')} |`);
  }
} finally {
  await red.stop();
}
