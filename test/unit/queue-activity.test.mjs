import assert from 'node:assert/strict';
import { test } from 'node:test';
import { ActivityRates } from '#src/amqp/monitor/queue-activity';

const report = (publish, ack) => ({
  messages_unacknowledged: 3,
  message_stats: { publish, ack, publish_details: { rate: 7 } },
});

test('figures that are renewed every 5 s give the true rates at any interval', () => {
  for (const interval of [1, 5, 10, 60]) {
    const rates = new ActivityRates();
    for (let seconds = 0; seconds <= 120; seconds += interval) {
      const renewed = seconds - (seconds % 5);
      const activity = rates.update(report(20 * renewed, 8 * renewed), seconds);
      if (seconds >= 5) assert.deepEqual(activity, { inProgress: 3, arrived: 20, finished: 8 });
    }
  }
});

test("at first, and after the broker's totals start anew, its own rates are taken", () => {
  const rates = new ActivityRates();
  for (const [publish, seconds] of [
    [500, 0],
    [10, 10],
  ]) {
    assert.deepEqual(rates.update(report(publish, 0), seconds), { inProgress: 3, arrived: 7, finished: 0 });
  }
});

test('a queue that has had no message is idle, and one with no figures is unknown', () => {
  const rates = new ActivityRates();
  assert.deepEqual(rates.update({ messages_unacknowledged: 0 }, 0), { inProgress: 0, arrived: 0, finished: 0 });
  for (const other of [{ name: 'jobs' }, null, 'html']) assert.equal(rates.update(other, 5), undefined);
});

test('messages that the broker does not count as published have arrived all the same', () => {
  const rates = new ActivityRates();
  rates.update({ ...report(0, 0), messages_ready: 10 }, 0);
  assert.deepEqual(rates.update({ ...report(0, 40), messages_ready: 70 }, 10), {
    inProgress: 3,
    arrived: 10,
    finished: 4,
  });
});
