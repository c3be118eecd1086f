// How long one large JSON message holds Node-RED's event loop, in a flow of a consumer and an ack node on the local queue.
import { gzipSync } from 'node:zlib';
import { median, print, withLoopDelay } from '#support/bench';
import { publishingLocally } from '#support/disk';
import { startNodeRed } from '#support/node-red';
import { until } from '#support/wait';

const ITEMS = {
  records: (index) => `{"id":${index},"name":"sensor ${index}","value":${index / 8}}`,
  'long ids': (index) => `{"id":${1234567890123456789n + BigInt(index)}}`,
  'empty objects': () => '{}',
};
const SIZES = { '100 KB': 1e5, '1 MB': 1e6, '16 MB': 16e6 };

function jsonOf(itemOf, bytes) {
  const items = [];
  for (let length = 0; length < bytes; length += items.at(-1).length + 1) items.push(itemOf(items.length));
  return `{"items":[${items.join()}]}`;
}

const red = await startNodeRed();
const consumer = { broker: 'broker', queue: 'json', attempts: 1, wires: [['work']] };
await red.deploy([
  ...publishingLocally({ routingKey: 'json', wires: [[]] }),
  { id: 'consumer', type: 'headroom-consumer', ...consumer },
  { id: 'ack', type: 'headroom-ack', wires: [] },
  { id: 'work', type: 'function', func: 'return [msg, {}];', outputs: 2, wires: [['ack'], ['done']] },
]);

/** The body is published as gzip, so that the publisher's share of the work is small. */
async function longestHold(json) {
  const properties = { contentType: 'application/json', contentEncoding: 'gzip' };
  const msg = { payload: gzipSync(json, { level: 1 }), amqp: { properties } };
  const holds = [];
  for (let round = 0; round < 3; round++) {
    const { max } = await withLoopDelay(red, async () => {
      await red.send('publisher', msg);
      await until(() => red.received('done').shift() ?? red.received('catch').shift(), 'the message', 120);
    });
    holds.push(max);
  }
  return median(holds);
}

const rows = {};
for (const [name, itemOf] of Object.entries(ITEMS)) {
  rows[name] = {};
  for (const [size, bytes] of Object.entries(SIZES)) rows[name][size] = await longestHold(jsonOf(itemOf, bytes));
}
rows['long ids']['60 MB, refused'] = await longestHold(jsonOf(() => '1234567890123456789', 60e6));
print('The longest hold on the event loop, in ms, as the median of three messages', rows);
await red.stop();
