import assert from 'node:assert/strict';
import { after, before, test } from 'node:test';
import { startNodeRed } from '#support/node-red';

let red;
before(async () => (red = await startNodeRed()));
after(() => red?.stop());

const flow = (arima) => [
  { id: 'arima', type: 'headroom-arima', ...arima, wires: [['aging']] },
  { id: 'aging', type: 'headroom-aging', wires: [['out']] },
];
const ramp = (from, length, rest) => Array.from({ length }, (_, step) => ({ payload: from + step, ...rest }));
async function forecasts(messages) {
  await red.send('arima', ...messages);
  return (await red.take('out', messages.length, 60)).map(({ forecast }) => forecast && Math.round(forecast.value));
}

test('each topic forecasts from its eighth sample, through a redeploy, until it is reset', async () => {
  await red.deploy(flow());
  assert.deepEqual(
    await forecasts([...ramp(1, 7, { topic: 'a' }), ...ramp(101, 7, { topic: 'b' })]),
    Array(14).fill(null),
  );
  await red.deploy(flow());
  await red.send('arima', { payload: '8', topic: 'a', timestamp: 5000, mine: true });
  const { payload, forecast, smoothed, mine } = await red.next('out');
  assert.deepEqual(
    [payload, mine, forecast.values.length, forecast.order, smoothed],
    ['8', true, 15, { p: 0, d: 1, q: 0 }, 7.0078125],
  );
  await red.send('arima', { reset: true, topic: 'a' });
  assert.deepEqual(
    await forecasts([
      { payload: 9, topic: 'a' },
      { payload: 108, topic: 'b' },
    ]),
    [null, 123],
  );
});

test('nothing is recorded while the fleet changes, and the history starts again after it', async () => {
  await red.deploy(flow({ warmup: 3 }));
  const [one, changing, two] = [{ ready: 1 }, { ready: 1, booting: 1 }, { ready: 2 }].map((fleet) => ({ fleet }));
  assert.deepEqual(await forecasts([...ramp(1, 3, one), ...ramp(4, 2, changing), ...ramp(6, 3, two)]), [
    null,
    null,
    18,
    null,
    null,
    null,
    null,
    23,
  ]);
});

test('an array is forecast at once, with a season if one is set, and nothing reaches the log', async () => {
  await red.deploy([{ ...flow({ season: 12, order: '1,0,0', horizon: 12 })[0], wires: [['out']] }]);
  const logged = red.log.length;
  const payload = Array.from(
    { length: 120 },
    (_, step) => 50 + 10 * Math.sin((step * Math.PI) / 6) + ((step * step) % 7) / 10,
  );
  await red.send('arima', { payload }, { payload: [1, 2, true] });
  const { values } = (await red.next('out')).forecast;
  assert.ok(values.every((value, step) => Math.abs(value - payload[step]) < 1));
  assert.match((await red.next('catch')).error.message, /msg.payload\[2\] must be a number/);
  assert.equal(red.log.slice(logged).replace(/.*Started flows\n/, ''), '');
});

test('a flood is answered whole and in order, and the status says that it is behind', async () => {
  await red.deploy(flow());
  const messages = Array.from({ length: 20_000 }, (_, step) => ({
    payload: 50 + 9 * Math.sin(step * step),
    topic: `t${step % 10}`,
    step,
  }));
  await red.send('arima', ...messages);
  await red.status('arima', /falling behind/);
  assert.ok((await red.take('out', messages.length, 120)).every(({ step }, at) => step === at));
});
