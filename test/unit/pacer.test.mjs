import assert from 'node:assert/strict';
import { test } from 'node:test';
import fc from 'fast-check';
import { Pacer } from '#src/work/pacer';

/** The release times of an endless backlog, when each timer is late by the next of `delays`. */
function releases(pacer, delays, until, from = 0) {
  const times = [];
  for (let now = from, wakes = 0; now < until;) {
    const wait = pacer.wait(now);
    if (wait > 0) now += Math.ceil(wait) + delays[wakes++ % delays.length];
    else {
      pacer.released(now);
      times.push(now);
    }
  }
  return times;
}

test('no second holds more than the limit, however late the timers are', () => {
  const holds = (limit, delays) =>
    releases(new Pacer(limit), delays, 5000).every((time, at, all) => !(all[at + limit] < time + 1000));
  fc.assert(fc.property(fc.integer({ min: 1, max: 2000 }), fc.array(fc.nat(300), { minLength: 1 }), holds), {
    seed: 1,
  });
});

test('late timers cost no rate, and an idle spell earns no burst', () => {
  const pacer = new Pacer();
  pacer.setRate(500, 0);
  assert.ok(Math.abs(releases(pacer, [0, 7, 1, 30], 10_000).length - 5000) < 20);
  pacer.hold(10_000);
  assert.equal(releases(pacer, [0], 20_010, 20_000).length, 5);
});
