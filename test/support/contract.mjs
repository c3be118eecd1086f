// What every provider must do. Each provider's test supplies a place to run it, and then adds what is its own.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { until } from './wait.mjs';

export const signal = () => AbortSignal.timeout(120_000);

export const listed = async (provider) => (await provider.list(signal())).instances;

export async function dispose(provider) {
  await provider.removeAll?.();
  await provider.close();
}

/**
 * `setUp(t)` gives `open(name)`, a provider for the fleet `ours` or `theirs`; `crash(instance)`; and `busy(ids)`, which
 * sees to it that those instances run at `cpu` percent.
 */
export function providerContract(kind, setUp, { cpu = [5, 300] } = {}) {
  const scenario = (name, body) =>
    test(`${kind}: ${name}`, async (t) => {
      const place = await setUp(t);
      const open = (fleet) => {
        const provider = place.open(fleet);
        t.after(() => dispose(provider));
        return provider;
      };
      await body(open, place);
    });
  const living = async (provider) => (await listed(provider)).filter(({ ended }) => !ended);
  const running = (provider, count) =>
    until(
      async () => {
        const instances = await living(provider);
        return instances.length === count && instances.every((instance) => instance.running) && instances;
      },
      `${count} to run`,
      90,
    );
  const idsOf = (instances) => instances.map(({ id }) => id).sort();

  scenario(
    'what is created is listed at once, is adopted by the next provider, and goes when removed',
    async (open) => {
      const first = open('ours');
      assert.deepEqual(await listed(first), []);
      await first.create(3, undefined, signal());
      assert.equal((await listed(first)).length, 3);
      const [gone, ...kept] = idsOf(await running(first, 3));
      await first.close();

      const second = open('ours');
      assert.deepEqual(idsOf(await living(second)), [gone, ...kept]);
      for (let time = 0; time < 2; time++) {
        await second.remove(gone, 1, signal());
        assert.deepEqual(idsOf(await living(second)), kept);
      }
      for (const id of kept) await second.remove(id, 1, signal());
      assert.deepEqual(await living(second), []);
    },
  );

  scenario("another fleet's instances are neither shown nor touched", async (open) => {
    const [ours, theirs] = [open('ours'), open('theirs')];
    await Promise.all([ours.list(signal()), theirs.list(signal())]);
    await theirs.create(2, undefined, signal());
    await ours.create(1, undefined, signal());
    const [[own], others] = [await running(ours, 1), await running(theirs, 2)];
    await ours.remove(others.find(({ id }) => id !== own.id).id, 1, signal());
    assert.deepEqual(idsOf(await living(theirs)), idsOf(others));
    assert.deepEqual(idsOf(await living(ours)), [own.id]);
  });

  scenario('CPU is read against the allowance, and one that has crashed has no reading', async (open, place) => {
    const provider = open('ours');
    await listed(provider);
    await provider.create(2, undefined, signal());
    const [dead, alive] = await running(provider, 2);
    await place.busy?.([alive.id]);
    await place.crash(dead);
    await until(async () => !(await living(provider)).some(({ id }) => id === dead.id), 'the crash to show');
    const readings = await provider.measure([dead.id, alive.id], signal());
    assert.deepEqual(idsOf(readings), [alive.id]);
    assert.ok(readings[0].cpu >= cpu[0] && readings[0].cpu <= cpu[1], `CPU ${readings[0].cpu}`);
    assert.ok(Math.abs(Date.now() - readings[0].timestamp) < 300_000);
  });
}
