import assert from 'node:assert/strict';
import { test } from 'node:test';
import { FlowProvider } from '#src/fleet/providers/flow';
import { providerContract, signal } from '#support/contract';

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
