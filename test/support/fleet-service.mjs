// Runs fixtures/fleet-service.cjs as a fleet's instances, and sends them requests.
import { join } from 'node:path';
import { root } from './node-red.mjs';
import { until } from './wait.mjs';

export const command = `"${process.execPath}" "${join(root, 'test/fixtures/fleet-service.cjs')}"`;

/** By instance id, the process ids that the first `count` instances have printed. */
export async function pidsOf(fleet, count) {
  const lines = () => fleet.output().filter(({ payload }) => payload.startsWith('pid '));
  await until(() => lines().length >= count && fleet.events('ready').length >= count, `${count} instances`, 90);
  return Object.fromEntries(lines().map(({ topic, payload }) => [topic, Number(payload.slice(4))]));
}

/** Five requests a second, until the test ends or the returned function gives their statuses. */
export function trickle(t, url) {
  const answers = [];
  const ask = () =>
    fetch(url, { signal: AbortSignal.timeout(60_000) }).then(
      (response) => response.text().then(() => response.status),
      String,
    );
  const timer = setInterval(() => answers.push(ask()), 200);
  t.after(() => clearInterval(timer));
  return () => (clearInterval(timer), Promise.all(answers));
}
