import assert from 'node:assert/strict';
import { test } from 'node:test';
import { FlowProvider } from '#src/fleet/providers/flow';
import { listed, providerContract, signal } from '#support/contract';

function answeredBy(answer) {
  const provider = new FlowProvider(1);
  provider.connect((operation, msg) =>
    setImmediate(() => provider.reply({ ...msg, ...answer(operation, msg.payload) })),
  );
  return provider;
}

// A cloud whose listing is 100 ms behind what it has been told.
providerContract('flow', () => {
  const machines = new Map();
  let born = 0;
  const cloud = (fleet) => ({
    list: () => JSON.stringify([...machines].filter(([, owner]) => owner === fleet).map(([id]) => ({ id }))),
    create: () => void setTimeout(() => machines.set(`vm${++born}`, fleet), 100),
    remove: ({ id }) => void setTimeout(() => machines.delete(id), 100),
    measure: ({ ids }) => ids.map((id) => ({ id, cpu: machines.has(id) ? '42' : null })),
  });
  return {
    open: (fleet) => answeredBy((operation, payload) => ({ payload: cloud(fleet)[operation](payload) })),
    crash: ({ id }) => machines.delete(id),
  };
});

test('an instance that is removed before it is listed goes once it shows', async () => {
  const machines = [];
  const removed = [];
  const provider = answeredBy((operation, { id }) => {
    if (operation === 'remove') removed.push(id);
    return { payload: machines };
  });
  await provider.create(1, undefined, signal());
  const [provisional] = await listed(provider);
  const removal = provider.remove(provisional.id, 1, signal());
  machines.push({ id: 'late' });
  assert.deepEqual(await listed(provider), []);
  await removal;
  assert.deepEqual(removed, ['late']);
});

test('a failed or malformed reply is an error, never an empty fleet', async () => {
  for (const [reply, cause] of [
    [{ payload: [], statusCode: 503 }, /status 503/],
    [{ payload: [], statusCode: 'ETIMEDOUT' }, /ETIMEDOUT/],
    [{ payload: '[]', rc: { code: 1 } }, /exit code 1/],
    [{ payload: [], error: { message: 'refused' } }, /refused/],
    [{ payload: '' }, /must be an array/],
    [{}, /must be an array/],
    [{ payload: [{ name: 'a' }] }, /with an id/],
    [{ payload: [{ id: 1 }, { id: '1' }] }, /same id twice/],
    [{ payload: [{ id: 1, url: 'file:///x' }] }, /must be like http/],
  ]) {
    await assert.rejects(answeredBy(() => reply).list(signal()), cause);
  }
  await assert.rejects(new FlowProvider(1).list(signal()), /no provider node/);
});
