// Seeded combinations of queue, settings, flow and events, and what must hold after each of them.
import assert from 'node:assert/strict';
import { Random } from '#src/lab/random';

export const ATTEMPTS = 3;
export const KEYS = 4;

/** By a message's fate, the service's answers to its calls. The last one is repeated. */
const ANSWERS = { good: [200], flaky: [500, 200], refused: [429, 503, 429, 200], bad: [500], invalid: [422] };

export function combination(seed, count) {
  const random = new Random(seed);
  const pick = (...choices) => choices[Math.floor(random.uniform() * choices.length)];
  const several = (length, ...choices) => Array.from({ length }, () => pick(...choices));
  return {
    seed,
    kind: pick('classic', 'quorum', 'single-active', 'single-active quorum', 'stream'),
    limit: pick('none', 'length', 'dead-letter loop', 'delivery limit', 'expiry'),
    shape: pick('plain', 'two wires', 'split'),
    prefetch: pick(1, 3, 10),
    ordered: pick(false, true),
    limited: pick(false, false, true),
    unique: pick(false, false, true),
    fates: several(count, ...Array(12).fill('good'), 'flaky', 'refused', 'bad', 'invalid'),
    events: several(8, 'deploy', 'cut', 'kill', 'clock', 'prefetch', 'edit'),
    pick,
  };
}

export const nameOf = ({ seed, kind, limit, shape, prefetch, ordered, limited, unique }) =>
  `seed ${seed}: ${JSON.stringify({ kind, limit, shape, prefetch, ordered, limited, unique })}`;

/** The service of one combination. It notes each call. */
export class Ledger {
  /** The messages in the order of their first success. */
  done = new Set();
  /** Each call, as the message's number and the answer. */
  history = [];

  constructor(run) {
    this.run = run;
    this.calls = run.fates.map(() => 0);
  }

  answer(id) {
    const answers = ANSWERS[this.run.fates[id]];
    const status = answers[Math.min(this.calls[id]++, answers.length - 1)];
    this.history.push(`${id}:${status}`);
    if (status === 200) this.done.add(id);
    return status;
  }

  /** The messages that are neither done nor parked. */
  missing(parked) {
    return [...this.run.fates.keys()].filter((id) => !this.done.has(id) && !parked.includes(id));
  }

  /** Each of the `interruptions` may repeat a call, and a crash may also forget an attempt. */
  check(parked, interruptions) {
    const { run, calls, done } = this;
    const say = (text) => `${text}, in ${nameOf(run)}`;
    assert.deepEqual(this.missing(parked), [], say('messages are lost'));
    for (const [id, fate] of run.fates.entries()) {
      const needed = fate === 'bad' ? ATTEMPTS : ANSWERS[fate].length;
      assert.ok(calls[id] <= needed * (1 + interruptions), say(`${fate} message ${id} was called ${calls[id]} times`));
      assert.ok(done.has(id) || ANSWERS[fate].at(-1) !== 200, say(`${fate} message ${id} was parked`));
      assert.ok(parked.filter((other) => other === id).length <= 1 + interruptions, say(`${id} is parked too often`));
    }
    const byKey = (one, other) => (one % KEYS) - (other % KEYS);
    const inOrder = [...done].sort((one, other) => one - other);
    if (run.ordered) assert.deepEqual([...done].sort(byKey), inOrder.sort(byKey), say('a key is out of order'));
  }
}
