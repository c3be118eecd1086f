import assert from 'node:assert/strict';
import { after, afterEach, before, test } from 'node:test';
import { changed, idOf, mean, press, rankCorrelation, runExperiment } from '#support/experiments';
import { example, startNodeRed, tap } from '#support/node-red';
import { exampleNames } from '#support/pack';
import { backend } from '#support/proxy';
import { startRabbit } from '#support/rabbitmq';
import { until } from '#support/wait';

let red, rabbit;
before(async () => ([red, rabbit] = await Promise.all([startNodeRed(), startRabbit()])));
// What a flow sends as it stops must not reach the next test's probes.
afterEach(() => red.deploy([]));
after(async () => {
  await red?.stop();
  await rabbit?.stop();
});

for (const mode of ['simulated', 'local', 'amqp']) {
  test(`HPA on a schedule follows its setpoints with the same wires on the ${mode} broker`, async () => {
    const flow = changed('Control/HPA on a schedule', {
      broker: { mode, url: rabbit.url, pace: 'lockstep' },
      consumer: { interval: 0.4 },
      schedule: { samples: 8, ...(mode !== 'simulated' && { setpoints: '1000000, 1' }) },
    });
    tap(flow, idOf(flow, 'hpa'), 'steps');
    await red.deploy(flow);
    await press(red, flow);
    const steps = await red.take('steps', 16, 90);
    // A real queue's rate depends on the machine, so there it is the loop that is checked: each output takes hold.
    const tookHold = steps.slice(1).filter(({ consumer }, at) => consumer.prefetch === steps[at].payload);
    assert.ok(tookHold.length >= 12 && new Set(steps.map(({ payload }) => payload)).size > 1);
    for (const settled of mode === 'simulated' ? [steps.slice(3, 8), steps.slice(11)] : []) {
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
    consumer: { interval: 0.25 },
    schedule: { setpoints: '17000, 10000', samples: 4 },
  });
  const running = runExperiment(red, flow, 21);
  await red.status(idOf(flow, 'schedule'), /\d+ %, .* left/, 60);
  const [varying] = await running;
  assert.ok(varying.every((row) => row.samples === 8 && row.rmse > 0));
});

test("each controller's example plays its schedule, and the adaptive one has the least error", async () => {
  const rmse = async (name) =>
    (await runExperiment(red, changed(name, { broker: { pace: 'lockstep' } }), 1))[0][0].rmse;
  const errors = [];
  const thesis = exampleNames.filter((name) => /^Control\/.*(On-Off|PID|AsTAR|HPA)$/.test(name));
  for (const name of thesis) errors.push(await rmse(name));
  assert.equal(errors.length, 9);
  assert.ok((await rmse('Control/Adaptive rate')) < Math.min(...errors) / 2);
});

test('Tune then control: the PID gets stable gains and holds its setpoint; unstable ones are kept from it', async () => {
  const flow = changed('Control/Tune then control', { broker: { speed: 100 } });
  tap(flow, idOf(flow, 'pid'), 'steps');
  await red.deploy(flow);
  await press(red, flow);
  await red.status(idOf(flow, 'tuner'), /^kp 0\.0000[4-7]/);
  red.received('steps').length = 0;
  const rates = (await red.take('steps', 60)).slice(20).map(({ control }) => control.measured);
  assert.ok(Math.abs(mean(rates) - 14_000) < 500);

  await red.deploy([]);
  await red.deploy(
    changed('Control/Tune then control', { broker: { speed: 100 }, tuner: { method: 'ziegler-nichols' } }),
  );
  await press(red, flow);
  const { error, tuning } = await red.next('catch');
  assert.match(error.message, /unstable gains were not applied/);
  assert.ok(tuning.largestPole > 1);
  await red.status(idOf(flow, 'pid'), /no gains/);
});

test('the tuner tunes on a real queue, and refuses one that is empty or limited by something else', async () => {
  const tune = async (outcome, consumer) => {
    const flow = changed('Control/Tune then control', {
      broker: { mode: 'amqp', url: rabbit.url },
      consumer: { queue: 'tuned', interval: 0.5, ...consumer },
      tuner: { samples: 6 },
      ack: { type: 'function', func: 'setTimeout(() => node.send(msg), 100);', outputs: 1, wires: [['done']] },
    });
    await red.deploy([...flow, { id: 'done', type: 'headroom-ack', z: flow[0].id, wires: [] }]);
    // A pause of the machine can spoil an experiment, which a user would then start again.
    const ends = async () => {
      await press(red, flow);
      await red.status(idOf(flow, 'tuner'), /sample/).catch(() => {});
      return outcome.test((await red.status(idOf(flow, 'tuner'), /^kp |tune:|respond|unstable/, 60)).text);
    };
    await until(ends, `the tuner to end in ${outcome}`, 90);
  };
  await tune(/the queue is empty/);
  await rabbit.fill('tuned', 5000);
  await tune(/does not respond/, { rateLimit: 4 });
  await tune(/^kp 0\.0/);
});

test('Find my prefetch settles where the rate stops rising', async () => {
  // On a clock, a busy process would answer samples late, and the search would see its steps take no effect.
  const flow = changed('Messaging/Find my prefetch', { broker: { pace: 'lockstep' } });
  tap(flow, idOf(flow, 'consumer'), 'samples', 1);
  await red.deploy(flow);
  await press(red, flow);
  const samples = (await red.take('samples', 400)).slice(100);
  assert.ok(mean(samples.map(({ payload }) => payload)) > 0.92 * 21_849);
  assert.ok(mean(samples.map(({ consumer }) => consumer.prefetch)) < 20);
});

test('Never more than N a second: true from the first message, and a 503 or a timeout is tried again', async (t) => {
  const served = [];
  const api = await backend(t, (request, response) => {
    const { length } = api.seen;
    request.on('data', (body) => {
      if (length === 3) response.writeHead(503).end();
      else if (length !== 5) response.end(`${served.push(Number(body))}`);
    });
  });
  await rabbit.fill('api.limited', 30);
  const flow = changed('Messaging/Never more than N a second', {
    broker: { mode: 'amqp', url: rabbit.url },
    'http request': { url: api.url },
    ack: { delay: 0.1 },
  });
  const stamp = {
    id: 'stamp',
    type: 'function',
    z: flow[0].id,
    func: 'return { at: Date.now() };',
    wires: [['released']],
  };
  const quick = {
    id: 'quick',
    type: 'function',
    z: flow[0].id,
    func: 'msg.requestTimeout = 1000; return msg;',
    wires: [[idOf(flow, 'http request')]],
  };
  flow.find(({ type }) => type === 'headroom-consumer').wires[0] = ['stamp', 'quick'];
  await red.deploy([...flow, stamp, quick]);
  const began = Date.now();
  await press(red, flow);
  await until(() => new Set(served).size === 30, '30 messages to be served', 120);
  // A stamp can be late but never early, so none may be ahead of ten a second since the start.
  assert.ok(red.received('released').every(({ at }, count) => at - began >= 100 * count - 10));
});

test('Publish and consume: the message comes back as it was sent', async () => {
  const flow = example('Messaging/Publish and consume');
  tap(flow, idOf(flow, 'Your work'), 'got');
  await red.deploy(flow);
  await press(red, flow);
  await red.status(idOf(flow, 'consumer'), /in flight/);
  await press(red, flow, 'Publish');
  assert.deepEqual((await red.next('got')).payload, { hello: 'world' });
});
