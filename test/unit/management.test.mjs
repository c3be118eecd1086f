import assert from 'node:assert/strict';
import { once } from 'node:events';
import { createServer } from 'node:http';
import { test } from 'node:test';
import { fetchQueue } from '#src/amqp/monitor/management';

/** A broker whose management API, at `path`, is `answer`. */
async function brokerWith(t, answer, path = '') {
  const server = createServer(answer);
  await once(server.listen(0, '127.0.0.1'), 'listening');
  t.after(() => server.close().closeAllConnections());
  const managementUrl = new URL(`http://127.0.0.1:${server.address().port}${path}`);
  return { urls: [new URL('amqp://127.0.0.1/lab%2F1')], username: 'ann', password: 'sé:cret', managementUrl };
}

test('a queue of any name is asked for with the login, however the Management URL ends', async (t) => {
  const echo = ({ url, headers }, response) =>
    response.setHeader('content-type', 'application/json').end(JSON.stringify([url, headers.authorization]));
  for (const path of ['/rabbit', '/rabbit/', '/rabbit/api', '/rabbit/api/', '/rabbit/#/queues']) {
    assert.deepEqual(await fetchQueue(await brokerWith(t, echo, path), 'a/b ?#'), [
      '/rabbit/api/queues/lab%2F1/a%2Fb%20%3F%23',
      `Basic ${Buffer.from('ann:sé:cret').toString('base64')}`,
    ]);
  }
});

test('a refusal, a redirect and a web page each name what to change', async (t) => {
  for (const [status, message] of [
    [401, /^Give the user the monitoring tag: .* answered 401$/],
    [302, /^Check the broker's Management URL: .* answered 302$/],
    [200, /^Check the broker's Management URL: .* answered with no JSON$/],
  ]) {
    const page = (_, response) => response.writeHead(status, { 'content-type': 'text/html' }).end('<html>');
    await assert.rejects(fetchQueue(await brokerWith(t, page), 'jobs'), { message });
  }
});

test('a call that gets no answer ends when it is aborted', async (t) => {
  const closing = new AbortController();
  const broker = await brokerWith(t, () => closing.abort());
  await assert.rejects(fetchQueue(broker, 'jobs', closing.signal), { name: 'AbortError' });
});
