// The publishing examples do what their comments say.
import assert from 'node:assert/strict';
import { after, before, test } from 'node:test';
import { example, startNodeRed, tap } from '#support/node-red';
import { startRabbit } from '#support/rabbitmq';

let red, rabbit;
before(async () => ([red, rabbit] = await Promise.all([startNodeRed(), startRabbit()])));
after(async () => {
  await red?.stop();
  await rabbit?.stop();
});

for (const [name, buttons, shownBy, check] of [
  ['Publish through outages', ['Reading'], 'Arrived', ({ payload }) => assert.ok(payload.celsius >= 20)],
  ['Request and reply', ['Ask'], 'Answer', ({ payload }) => assert.equal(payload, 49)],
  [
    'Broadcast MQTT topics',
    ['Humidity', 'Temperature'],
    'Arrived',
    ({ topic }) => assert.equal(topic, 'site.7.temperature'),
  ],
  [
    'Move messages unchanged',
    ['Order'],
    'As archived',
    ({ payload }) => assert.equal(payload, '{"id": 1234567890123456789, "price": 10.0}'),
  ],
]) {
  test(name, async () => {
    const flow = example(`Messaging/${name}`);
    const idOf = (label) => flow.find((node) => node.name === label).id;
    // Those on this machine do not use it.
    flow.find(({ type }) => type === 'headroom-broker').url = rabbit.url;
    tap(flow, flow.find(({ wires }) => wires?.[0]?.includes(idOf(shownBy))).id, 'shown');
    await red.deploy(flow);
    await red.send(idOf('Start'));
    for (const { id } of flow.filter(({ type }) => type === 'headroom-consumer')) await red.status(id, /in flight/);
    for (const button of buttons) await red.send(idOf(button));
    check(await red.next('shown'));
    assert.deepEqual(red.errors(), []);
  });
}
