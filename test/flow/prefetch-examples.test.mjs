import assert from 'node:assert/strict';
import { after, before, test } from 'node:test';
import { rankCorrelation, runExperiment } from '#support/experiments';
import { example, startNodeRed, tap } from '#support/node-red';
import { startRabbit } from '#support/rabbitmq';

let red, rabbit;
before(async () => ([red, rabbit] = await Promise.all([startNodeRed(), startRabbit()])));
after(async () => {
  await red?.stop();
  await rabbit?.stop();
});

/** An example, with these settings changed in the nodes of each type. */
const changed = (name, changes) =>
  example(name).map((node) => ({ ...node, ...changes[node.type.replace('headroom-', '')] }));
const mean = (values) => values.reduce((sum, value) => sum + value) / values.length;
const rmseOf = (rows, run) => rows.find((row) => row.run === run).rmse;

for (const mode of ['simulated', 'amqp']) {
  test(`HPA on a schedule follows its setpoints with the same wires on the ${mode} broker`, async () => {
    const flow = changed('Prefetch/HPA on a schedule', {
      broker: { mode, url: rabbit.url, speed: 50 },
      consumer: { interval: 0.4 },
      schedule: { samples: 8 },
    });
    tap(flow, flow.find((node) => node.type === 'headroom-hpa').id, 'steps');
    await red.deploy(flow);
    await red.send(flow.find((node) => node.name === 'Start').id);
    const steps = await red.take('steps', 16, 90);
    for (const settled of [steps.slice(3, 8), steps.slice(11)]) {
      const ratio = mean(settled.map(({ control }) => control.measured / control.setpoint));
      assert.ok(Math.abs(ratio - 1) < 0.3, `the rate is ${ratio} of the setpoint`);
    }
    assert.deepEqual(red.errors(), []);
  });
}

test('Table 4.1: HPA ranks first, near the thesis, and the ranks agree', async () => {
  const [varying, fixed] = await runExperiment(red, example('Lab/Prefetch Table 4.1'), 21);
  const [best] = varying.toSorted((a, b) => a.rmse - b.rmse);
  assert.equal(best.run, 'HPA');
  assert.equal(best['paper rmse'], 1767.5);
  assert.ok(Math.abs(best.rmse / 1767.5 - 1) < 0.15, `RMSE ${best.rmse}`);
  assert.ok(rankCorrelation(varying, 'rmse', 'paper rmse') >= 0.85);
  assert.deepEqual([...new Set([...varying, ...fixed].map((row) => row.samples))], [300, 60]);
  assert.deepEqual(await runExperiment(red, example('Lab/Prefetch Table 4.1'), 21), [varying, fixed]);
});

test('Table 4.1 live, shortened: all 21 runs are scored on a real queue', async () => {
  const flow = changed('Lab/Prefetch Table 4.1 live', {
    broker: { url: rabbit.url },
    consumer: { interval: 0.1 },
    schedule: { setpoints: '17000, 10000', samples: 8 },
  });
  const running = runExperiment(red, flow, 21);
  await red.status(flow.find((node) => node.type === 'headroom-schedule').id, /\d+ %, .* left/, 60);
  const [varying] = await running;
  assert.ok(varying.every((row) => row.samples === 16));
  assert.ok(rmseOf(varying, 'HPA') < rmseOf(varying, 'On/Off'));
});
