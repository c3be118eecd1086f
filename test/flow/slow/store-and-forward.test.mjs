// The example, with Mosquitto as the MQTT broker that goes away.
import assert from 'node:assert/strict';
import { writeFileSync } from 'node:fs';
import { userInfo } from 'node:os';
import { join } from 'node:path';
import { test } from 'node:test';
import { numbers, relay } from '#support/amqp';
import { untilStored } from '#support/disk';
import { changed, idOf, press } from '#support/experiments';
import { scratchFolder } from '#support/install';
import { startNodeRed } from '#support/node-red';
import { end, tethered } from '#support/tether';
import { freePort, until } from '#support/wait';
import { findProgram } from '#tools/find-program';

async function startMosquitto(t) {
  const [folder, port] = [scratchFolder(), await freePort()];
  const config = [`listener ${port} 127.0.0.1`, 'allow_anonymous true', `user ${userInfo().username}`];
  writeFileSync(join(folder, 'mosquitto.conf'), `${config.join('\n')}\n`);
  const server = tethered(findProgram('mosquitto'), ['-c', 'mosquitto.conf'], { HOME: folder });
  let log = '';
  server.stderr.on('data', (text) => (log += text));
  t.after(() => end(server));
  await until(
    () => log.includes(' running'),
    () => `Mosquitto to start:\n${log}`,
  );
  return port;
}

test('Store and forward loses no reading in an outage or to kill -9, and resumes without the ack timeout', async (t) => {
  const port = await startMosquitto(t);
  const network = await relay(t, port);
  const userDir = scratchFolder();
  const settings = { mqttReconnectTime: 500 };
  const centre = await startNodeRed({ settings });
  let edge = await startNodeRed({ userDir, settings });
  t.after(() => Promise.all([edge.stop(), centre.stop()]));
  await centre.deploy([
    {
      id: 'mqtt',
      type: 'mqtt-broker',
      broker: '127.0.0.1',
      port,
      protocolVersion: 4,
      cleansession: true,
      keepalive: 60,
    },
    { id: 'in', type: 'mqtt in', broker: 'mqtt', topic: 'site/#', qos: '1', datatype: 'json', wires: [['arrived']] },
  ]);
  await centre.status('in', /\.connected/);

  const flow = changed('Messaging/Store and forward', {
    'mqtt-broker': { broker: '127.0.0.1', port: new URL(network.url).port },
  });
  const read = (from) =>
    edge.send(
      idOf(flow, 'Keep the topic'),
      ...numbers(50, from).map((payload) => ({ payload, topic: `site/${payload % 3}` })),
    );
  // The ack timeout is 300 s, so these waits also show that delivery does not stall.
  const arrived = async (count) => {
    const firsts = () => [...new Set(centre.received('arrived').map(({ payload }) => payload))];
    await until(
      () => firsts().length === count,
      () => `${count} readings, got ${firsts().length}`,
    );
    assert.deepEqual(firsts(), numbers(count));
    await untilStored(edge, 0);
  };
  await edge.deploy(flow);
  await read(0);
  await press(edge, flow);
  await arrived(50);

  // What is in flight on a link that has gone silent is never completed.
  network.freeze();
  await read(50);
  await untilStored(edge, 50);
  network.down();
  await edge.status(idOf(flow, 'consumer'), /paused/);
  await read(100);
  await network.up();
  await arrived(150);

  network.down();
  await edge.status(idOf(flow, 'consumer'), /paused/);
  await read(150);
  await untilStored(edge, 50);
  await edge.stop('SIGKILL');
  await network.up();
  edge = await startNodeRed({ userDir, settings });
  await press(edge, flow);
  await arrived(200);
  assert.ok(centre.received('arrived').every(({ topic, payload }) => topic === `site/${payload % 3}`));
  assert.deepEqual(edge.errors(), []);
});
