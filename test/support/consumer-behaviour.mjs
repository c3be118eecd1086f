// What a consumer does on any source, in deployed flows. Messages go in through a publisher node.
import assert from 'node:assert/strict';
import { describe, test } from 'node:test';
import { gzipSync } from 'node:zlib';
import { script } from './amqp.mjs';
import { acking, json, numbers, openTab, startService, upTo } from './tabs.mjs';
import { until } from './wait.mjs';

const attempts = (messages) => messages.map(({ amqp }) => amqp.attempt);
const accepted = ({ calls }) => new Set(calls.filter(({ status }) => status === 200).map(({ body }) => body));
const node = (id, type, settings, ...to) => ({ id, type, ...settings, wires: [to] });
const asJson = (body) => ({ payload: Buffer.from(body), amqp: { properties: json } });

/** Deliveries for which `condition` holds go to the node `retry`, and the rest are acked. */
export const failing = (condition, retry) => [
  script('work', `return (${condition}) ? [null, msg] : [msg, null];`, ['ack', 'done'], ['retry', 'failed']),
  acking('retry', { action: 'requeue', ...retry }),
];

/** `setting()` gives the Node-RED, the `broker` node's settings, and `declare(queue)` if queues have to be declared. */
export function describeConsumer(setting) {
  let queues = 0;

  /** Fills a queue with `messages`, or with so many numbers, and then starts a consumer whose deliveries go `to` nodes. */
  async function consume(t, messages, settings, to, nodes = [], caught = []) {
    const { red, broker, declare } = setting();
    const queue = `shared${++queues}`;
    const tab = openTab(t, red, queue);
    const outputs = [to, ['samples'], ['answers']];
    const flowWith = (others, more) => [
      { id: 'broker', type: 'headroom-broker', ...broker },
      node('publisher', 'headroom-publisher', { broker: 'broker', routingKey: queue }, 'confirmed'),
      {
        id: 'consumer',
        type: 'headroom-consumer',
        broker: 'broker',
        queue,
        interval: 0.2,
        autoStart: false,
        ...settings,
        ...more,
        wires: outputs,
      },
      acking('ack'),
      ...others,
    ];
    const editor = async (name, body, query = '') => {
      const post = body && {
        method: 'POST',
        headers: { 'content-type': 'application/json' },
        body: JSON.stringify(body),
      };
      const response = await fetch(`${red.url}/headroom/nodes/${name}/${tab.id('consumer')}?${query}`, post);
      return response.status === 204 ? {} : response.json();
    };
    const publish = async (all) => {
      await tab.send('publisher', ...all);
      await tab.take('confirmed', all.length);
    };
    const parked = (count) =>
      until(async () => {
        const answer = await editor('parked');
        return answer.count === count && answer.messages.length === Math.min(50, count) && answer.messages;
      }, `${count} to be parked`);

    await declare?.(queue);
    await tab.deploy(flowWith(nodes), caught);
    await publish(Array.isArray(messages) ? messages : upTo(messages).map((index) => ({ payload: String(index) })));
    await tab.send('consumer', { payload: 'start' });
    const redeploy = (others, more) => tab.deploy(flowWith(others, more), caught);
    return { ...tab, red, editor, publish, parked, redeploy };
  }

  const call = (t, messages, service, settings, result) =>
    consume(
      t,
      messages,
      settings,
      ['call', 'sent'],
      [service.node, acking('result', { delay: 0.1, attempts: 2, ...result })],
      ['result'],
    );

  describe('failures', { concurrency: 8 }, () => {
    test('a message that always fails steps aside, is parked with its reason, and can be put back', async (t) => {
      const tab = await consume(
        t,
        21,
        {},
        ['work'],
        [
          ...failing("msg.payload === '10' && !flow.get('mended') && (msg.error = 'no such row')", {
            delay: 0.1,
            attempts: 3,
          }),
          script('mend', "flow.set('mended', true); return { payload: 'unpark' };", ['consumer']),
        ],
      );
      assert.deepEqual(numbers(await tab.take('done', 20)), upTo(21).toSpliced(10, 1));
      assert.equal((await tab.status('consumer', /1 parked: no such row/)).fill, 'yellow');
      assert.deepEqual(attempts(await tab.take('failed', 3)), [1, 2, 3]);
      await tab.send('mend', {});
      const { payload, amqp } = await tab.next('done');
      assert.deepEqual([payload, amqp.attempt], ['10', 1]);
      await tab.status('consumer', /^[^·]* 0 waiting$/);
    });

    test('unreadable and oversized bodies block nothing and are kept, even with Catch wired to Requeue', async (t) => {
      const huge = {
        payload: gzipSync(`[${'1234567890123456789,'.repeat(1e6)}0]`),
        amqp: { properties: { ...json, contentEncoding: 'gzip' } },
      };
      const bodies = [...['{"id": 2,}', '['.repeat(10_000) + ']'.repeat(10_000), '"good"'].map(asJson), huge];
      const tab = await consume(
        t,
        bodies,
        { attempts: 2 },
        ['ack', 'done'],
        [acking('retry', { action: 'requeue' })],
        ['retry'],
      );
      assert.equal((await tab.next('done')).payload, 'good');
      const reasons = (await tab.parked(3)).map(({ reason, attempts }) => `${attempts} ${reason}`);
      for (const reason of reasons) assert.match(reason, /^2 check Payload/);
      assert.match(reasons.join(), /inflates to more than 16 MB/);
    });

    test('a delivery that times out, throws with no Catch, or is an empty array for split, has its own reason', async (t) => {
      const work = "if (msg.payload === 1) throw new Error('oops'); return msg.payload === 0 ? null : msg;";
      const tab = await consume(
        t,
        ['0', '1', '[]', '[7]'].map(asJson),
        { attempts: 1, ackTimeout: 3, prefetch: 4 },
        ['work'],
        [{ ...script('work', work, ['split']), name: 'save' }, node('split', 'split', {}, 'ack', 'done')],
      );
      assert.equal((await tab.next('done')).payload, 7);
      const reasons = Object.fromEntries((await tab.parked(3)).map(({ preview, reason }) => [preview, reason]));
      assert.match(reasons[0], /^end every path in an ack node: a delivery was not settled in 3 s/);
      assert.match(reasons[1], /^wire a Catch node to an ack node: "save" threw .*oops/);
      assert.match(reasons['[]'], /^send empty arrays to an ack node/);
    });

    const later = {
      'a delay node': node(
        'slow',
        'delay',
        { pauseType: 'delay', timeout: 50, timeoutUnits: 'milliseconds' },
        'second',
      ),
      'a timer in a function': script('slow', 'setTimeout(() => node.send(msg), 50);', ['second']),
      'an error from a function with no output': script(
        'slow',
        "if (msg.amqp.attempt === 1) setTimeout(() => node.error('late', msg), 50);",
      ),
    };
    for (const [name, slow] of Object.entries(later)) {
      test(`two wires: one acks, and the other fails later through ${name}, so the message is retried`, async (t) => {
        const second = script('second', "if (msg.amqp.attempt === 1) msg.error = 'late'; return msg;", ['result']);
        const tab = await consume(
          t,
          3,
          { uniqueBy: 'payload' },
          ['ack', 'slow', 'got'],
          [slow, second, acking('result', { delay: 0.1 })],
          ['result'],
        );
        const got = (await tab.take('got', 6)).map(({ payload, amqp }) => `${payload}.${amqp.attempt}`);
        assert.deepEqual(got.sort(), ['0.1', '0.2', '1.1', '1.2', '2.1', '2.2']);
        await tab.idle();
      });
    }

    test('an ack waits for another wire that is on its way to an ack node, and the status names its node', async (t) => {
      const hold = node(
        'hold',
        'delay',
        { name: 'slow API', pauseType: 'delay', timeout: 1, timeoutUnits: 'hours' },
        'ack',
      );
      const tab = await consume(t, 2, { ackTimeout: 60 }, ['ack', 'hold', 'got'], [hold]);
      await tab.status('consumer', /^check "slow API" and its timeout: no answer for/);
      assert.deepEqual(numbers(tab.received('got')), [0]);
      await tab.send('hold', { flush: true });
      await tab.take('got', 2);
    });

    test('what waits for a retry is listed, also after a deploy', async (t) => {
      const nodes = failing(true, { delay: 600 });
      const tab = await consume(t, 2, {}, ['work'], nodes);
      await tab.take('failed', 2);
      await tab.status('consumer', /2 to retry/);
      await until(async () => (await tab.editor('parked')).retrying.count === 2);
      await tab.send('consumer', { payload: 'stop' });
      await until(async () => (await tab.editor('parked')).problem === 'The consumer is stopped.');
      await tab.redeploy(nodes, { autoStart: true });
      const listed = await until(async () => {
        const { retrying } = await tab.editor('parked');
        return retrying?.count === 2 && retrying.messages.length === 2 && retrying.messages;
      });
      assert.deepEqual(listed.map(({ preview }) => preview).sort(), ['0', '1']);
      assert.ok(listed.every(({ reason, attempts, timestamp }) => reason && attempts === 1 && timestamp > Date.now()));
    });
  });

  describe('one parked message', { concurrency: 2 }, () => {
    const refusing = (t, messages) =>
      consume(
        t,
        messages,
        {},
        ['work'],
        [
          script(
            'work',
            "return msg.payload.ok ? [msg] : [null, { ...msg, statusCode: 422, payload: { error: 'no ok' } }];",
            ['ack', 'done'],
            ['ack'],
          ),
        ],
      );
    const long = (id) => ({ id, text: 'x'.repeat(500) });

    test('is read whole, edited, retried and deleted from the editor', async (t) => {
      const properties = { ...json, contentEncoding: 'gzip', headers: { region: 'eu' } };
      const tab = await refusing(
        t,
        upTo(3).map((id) => ({ payload: gzipSync(JSON.stringify(long(id))), amqp: { properties } })),
      );
      const [first, second, third] = await tab.parked(3);
      assert.match(second.preview, /^{"id":1,"text":"x+…$/);
      const { text, answer } = await tab.editor('parked-message', undefined, `id=${second.id}`);
      assert.deepEqual([JSON.parse(text), answer], [long(1), '{"error":"no ok"}']);

      assert.match((await tab.editor('edit-parked', { id: second.id, text: '{"ok' })).error, /cannot be read/);
      await tab.editor('edit-parked', { id: second.id, text: '{"ok": 1}' });
      await tab.editor('delete-parked', { id: first.id });
      await tab.editor('retry-parked', { id: second.id });
      const { payload, amqp } = await tab.next('done');
      assert.deepEqual([payload, amqp.attempt, amqp.properties.headers.region], [{ ok: 1 }, 1, 'eu']);
      assert.equal((await tab.parked(1))[0].id, third.id);
      assert.match((await tab.editor('retry-parked', { id: first.id })).error, /parked/);
    });

    test('is listed, read, edited and retried by message', async (t) => {
      const tab = await refusing(t, [{ payload: long(0) }, { payload: long(1) }]);
      await tab.parked(2);
      const ask = (parked, payload) => tab.send('consumer', { parked, payload }).then(() => tab.next('answers'));
      const { id } = (await ask({ action: 'list' })).payload[1];
      const { payload, parked } = await ask({ action: 'read', id });
      assert.deepEqual([payload, parked.reason, parked.answer], [long(1), 'HTTP 422', '{"error":"no ok"}']);
      await ask({ action: 'edit', id }, { ...payload, ok: true });
      await ask({ action: 'retry', id });
      assert.deepEqual((await tab.next('done')).payload, { ...long(1), ok: true });
      await tab.send('consumer', { parked: { action: 'purge' } });
      await until(() => tab.errors().some((error) => /msg.parked.action must be list, read/.test(error)));
    });
  });

  // Any deploy sends a probe at once, so these tests do not run beside others.
  describe('outages', () => {
    const outages = {
      refused: /^service down/,
      503: /^service down/,
      500: /^service down/,
      401: /^the login is refused/,
    };
    for (const [outage, status] of Object.entries(outages)) {
      test(`a service that is down (${outage}) gets only probes, and nothing is parked`, async (t) => {
        let down = true;
        const service = await startService(t, () => (down ? Number(outage) : 200));
        if (outage === 'refused') service.close();
        const usesAttempts = outage === '500' || outage === '401';
        const tab = await call(t, 60, service, { prefetch: 3 }, { attempts: usesAttempts ? 12 : 1 });
        assert.equal((await tab.status('consumer', status)).fill, 'yellow');

        const [before, since] = [tab.received('sent').length, Date.now()];
        await tab.take('samples', tab.received('samples').length + 5);
        assert.ok(tab.received('sent').length - before <= 5 + (Date.now() - since) / 1000);
        down = false;
        if (outage === 'refused') await service.reopen();
        await until(() => accepted(service).size === 60, 'all to be accepted', 60);
      });
    }
  });

  describe('calls to an API', { concurrency: 10 }, () => {
    test('2xx acks, 4xx parks at once, 5xx and 408 after their attempts, and 429 and 503 use none', async (t) => {
      const codes = [200, 404, 500, 408, 429, 503, 204];
      const made = (code) => service.calls.filter(({ body }) => body === String(code)).length;
      const service = await startService(t, (code) => (/429|503/.test(code) && made(code) >= 3 ? 200 : Number(code)));
      const tab = await call(
        t,
        codes.map((code) => ({ payload: String(code) })),
        service,
      );
      await until(() => accepted(service).size === 3);
      await tab.parked(3);
      assert.deepEqual(codes.map(made), [1, 1, 2, 2, 4, 4, 1]);

      const total = (result) =>
        tab.received('samples').reduce((sum, { consumer }) => sum + consumer.results[result], 0);
      // Retries keep no order, so the last sample with a result may be that of a failure.
      await until(() => total('accepted') >= 4 && total('failed') >= 4);
      assert.deepEqual(['accepted', 'refused', 'failed', 'parked'].map(total), [4, 6, 4, 1]);
    });

    test('no call is made before the reset that a 403 names', async (t) => {
      const limited = [403, { 'X-RateLimit-Remaining': '0', 'X-RateLimit-Reset': '2' }];
      const service = await startService(t, (_, calls) => (calls.length ? 200 : limited));
      await call(t, 3, service, {}, { attempts: 1 });
      await until(() => accepted(service).size === 3);
      assert.ok(service.calls[1].at - service.calls[0].at >= 1990);
    });

    test('a timeout, which goes to both Catch and the output, is one failure', async (t) => {
      const service = await startService(t, () => undefined);
      const hasty = script('hasty', 'msg.requestTimeout = 200; return msg;', ['call', 'sent']);
      const tab = await consume(
        t,
        1,
        {},
        ['hasty'],
        [hasty, service.node, acking('result', { delay: 0.1, attempts: 3 })],
        ['result'],
      );
      await tab.parked(1);
      assert.deepEqual(attempts(tab.received('sent')), [1, 2, 3]);
    });

    test('two bad messages on a quiet queue are parked, and are no outage', async (t) => {
      const tab = await call(t, 2, await startService(t, () => 500), {}, { attempts: 4 });
      await tab.parked(2);
      assert.ok(tab.received('samples').every(({ consumer }) => !consumer.down));
    });

    test('a POST that a 302 sends to a login page is not done, and one that a 303, 307 or 301 sends on is', async (t) => {
      const html = { 'content-type': 'text/html' };
      const redirects = { 301: '/moved', 302: '/start?next=1', 303: '/result', 307: '/other' };
      const service = await startService(t, (body, _, { url }) => {
        if (url === '/') return [Number(body), { location: redirects[body] }];
        return [200, url === '/moved' ? {} : html];
      });
      const tab = await call(
        t,
        Object.keys(redirects).map((payload) => ({ payload })),
        service,
        { prefetch: 4 },
      );
      await tab.status('result', /^3 acked, 2 requeued/);
      const [{ preview, reason }] = await tab.parked(1);
      assert.deepEqual([preview, /redirected/.test(reason)], ['302', true]);
    });
  });

  describe('keys', { concurrency: 6 }, () => {
    test('Order by: keys run in parallel and each stays in order, through retries and compression', async (t) => {
      const properties = { ...json, contentEncoding: 'gzip' };
      const readings = upTo(300).map((index) => ({
        payload: gzipSync(JSON.stringify({ device: index % 12, index })),
        amqp: { properties },
      }));
      const tab = await consume(
        t,
        readings,
        { prefetch: 50, orderBy: 'payload.device' },
        ['slow'],
        [
          script('slow', 'setTimeout(() => node.send(msg), 10 * Math.random());', ['work']),
          ...failing('msg.payload.index % 37 === 0 && msg.amqp.attempt < 3', { delay: 0.02 }),
        ],
      );
      const done = (await tab.take('done', 300)).map(({ payload }) => payload.index);
      const byDevice = (one, other) => (one % 12) - (other % 12);
      assert.deepEqual(done.sort(byDevice), upTo(300).sort(byDevice));
      await tab.idle();
    });

    test('a property that is missing is said', async (t) => {
      const tab = await consume(t, 1, { orderBy: 'payload.devcie' }, ['ack']);
      await tab.status('consumer', /check Order by: msg.payload.devcie is missing/);
    });

    test('Limit by: a tenant that is refused holds up no other, however many of its messages come first', async (t) => {
      const messages = upTo(130).map((index) => ({ payload: { tenant: index < 100 ? 'slow' : 'quick', index } }));
      const work =
        "msg.statusCode = msg.payload.tenant === 'slow' && !flow.get('open') ? 429 : 200; return [msg, msg.statusCode === 200 ? msg : null];";
      const tab = await consume(
        t,
        messages,
        { limitBy: 'payload.tenant', ceiling: 10, attempts: 1 },
        ['work'],
        [script('work', work, ['ack'], ['done']), script('open', "flow.set('open', true);")],
      );
      assert.ok((await tab.take('done', 30)).every(({ payload }) => payload.tenant === 'quick'));
      await tab.send('open', {});
      const done = await tab.take('done', 100, 60);
      assert.deepEqual(
        [new Set(done.map(({ payload }) => payload.index)).size, new Set(attempts(done))],
        [100, new Set([1])],
      );
    });

    test('Order by and Unique by: a repeat of what waits for its retry is skipped', async (t) => {
      const nodes = failing("msg.payload === 'a' && !flow.get('mended')", { delay: 0.05 });
      const mend = script('mend', "flow.set('mended', true);");
      const keys = { orderBy: 'topic', uniqueBy: 'payload' };
      const tab = await consume(t, [{ payload: 'a' }], keys, ['work'], [...nodes, mend]);
      await tab.next('failed');
      await tab.publish([{ payload: 'a' }, { payload: 'b' }]);
      await tab.send('mend', {});
      const done = (await tab.take('done', 2)).map(({ payload }) => payload);
      assert.deepEqual(done, ['a', 'b']);
    });

    test('Order by: a message that fails after its ack waits in the queue, and so outlasts a deploy', async (t) => {
      const late = script('late', "if (msg.amqp.attempt === 1) setTimeout(() => node.error('late', msg), 50);");
      const nodes = [late, acking('result', { delay: 2 })];
      const tab = await consume(t, 1, { orderBy: 'topic' }, ['ack', 'late', 'got'], nodes, ['result']);
      await tab.next('errors');
      await tab.redeploy(nodes, { autoStart: true });
      assert.deepEqual(attempts(await tab.take('got', 2)), [1, 2]);
    });

    test('Unique by: a repeat of what is in work or done is skipped, also after a deploy, and a retry is not', async (t) => {
      const ids = (...all) => all.map((id) => ({ payload: { id } }));
      const nodes = failing('msg.payload.id === 3 && msg.amqp.attempt === 1', { delay: 0.05 });
      const tab = await consume(t, ids(1, 1, 2, 1, 3), { uniqueBy: 'payload.id', prefetch: 5 }, ['work'], nodes);
      const done = async (count) => (await tab.take('done', count)).map(({ payload }) => payload.id);
      assert.deepEqual(await done(3), [1, 2, 3]);
      await tab.status('consumer', /^2 skipped by Unique by, /);
      await tab.idle();
      await tab.redeploy(nodes, { autoStart: true });
      await tab.publish(ids(3, 2, 4));
      assert.deepEqual(await done(1), [4]);
    });
  });

  describe('pace and pauses', { concurrency: 3 }, () => {
    test('a Status node pauses the consumer, and at its end what was lost is sent again, in order', async (t) => {
      const source = { id: 'out', type: 'mqtt out', name: 'cloud' };
      const tab = await consume(t, 6, { prefetch: 3 }, ['got']);
      await tab.take('got', 3);
      await tab.send('consumer', { status: { fill: 'red', text: 'disconnected', source } });
      assert.equal((await tab.status('consumer', /^paused until "cloud" is back/)).fill, 'yellow');
      await tab.send('consumer', { status: { fill: 'green', text: 'connected', source } });
      const again = await tab.take('got', 3);
      assert.deepEqual(
        [numbers(again), attempts(again)],
        [
          [0, 1, 2],
          [1, 1, 1],
        ],
      );
    });

    test('a deploy that removes the Status node ends the pause', async (t) => {
      const out = script('out', "node.status({ fill: 'red', text: 'disconnected' });");
      const tab = await consume(t, 1, {}, ['out', 'got'], [out, node('status', 'status', {}, 'consumer')]);
      await tab.status('consumer', /^paused until/);
      await tab.redeploy([out]);
      await tab.take('got', 2);
    });

    test('a Status node for the whole tab does not stop the work when the last call fails', async (t) => {
      const service = await startService(t, (body, calls, request) => {
        if (calls.length === 4) request.socket.destroy();
        else return 200;
      });
      const nodes = [service.node, acking('result', { delay: 0.1 }), node('status', 'status', {}, 'consumer')];
      const tab = await consume(t, 5, { prefetch: 1 }, ['call'], nodes, ['result']);
      await until(() => accepted(service).size === 5, 'all calls');
      await tab.idle();
      assert.equal(service.calls.length, 6);
    });

    test('a failure elsewhere does not end the pause for a node that cannot answer', async (t) => {
      const nodes = [{ id: 'out', type: 'probe', wires: [] }, acking('retry', { action: 'requeue', delay: 0.01 })];
      const tab = await consume(t, 1, {}, ['got'], nodes);
      const delivery = await tab.next('got');
      await tab.send('consumer', { status: { fill: 'red', source: { id: tab.id('out'), type: 'tcp out' } } });
      await tab.send('retry', delivery);
      await tab.status('consumer', /^paused until the tcp out node is back, 1 waiting/);
      assert.deepEqual(tab.received('got'), []);
    });

    test('a prefetch that is too low for the rate limit is said', async (t) => {
      const slow = script('slow', 'setTimeout(() => node.send(msg), 100);', ['ack']);
      const tab = await consume(t, 500, { rateLimit: 100 }, ['slow'], [slow]);
      await tab.status('consumer', /^raise Prefetch to \d+ to reach the rate limit of 100\/s/);
    });

    test('a sample says whether a command has come since the last one', async (t) => {
      const tab = await consume(t, 1, {}, ['ack']);
      await until(() => tab.received('samples').some(({ consumer }) => consumer.connected));
      assert.deepEqual(new Set(tab.received('samples').map(({ consumer }) => consumer.commanded)), new Set([false]));
      await tab.send('consumer', { payload: 2 });
      await until(() => tab.received('samples').some(({ consumer }) => consumer.commanded));
    });
  });
}
