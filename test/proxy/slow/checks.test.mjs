// The checks that take a back end's silence, and so many seconds, to come to a verdict.
import assert from 'node:assert/strict';
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { describe, test } from 'node:test';
import { backend, call, callInTurn, heard, holding, named, raw, rawBackend, startProxy } from '#support/proxy';
import { sleep, until } from '#support/wait';

describe("the proxy's checks", { concurrency: true }, () => {
  test('with no traffic a port that only hangs up is found, as Docker leaves one for a dead server', async (t) => {
    const forwarder = await rawBackend(t, () => {});
    forwarder.on('connection', (socket) => socket.destroy());
    const proxy = await startProxy(t, [forwarder]);
    assert.equal((await heard(proxy, 'failing')).id, '0');
  });

  test('a health path takes a back end out although it serves requests, and brings it back', async (t) => {
    let status = 503;
    const server = await backend(t, named(''), { onCheck: (_, response) => response.writeHead(status).end() });
    const proxy = await startProxy(t, [{ url: server.url, healthPath: '/health' }]);
    await until(async () => (await call(proxy.url)) && proxy.events.length > 0);
    const verdicts = new Set(proxy.events.map(({ fault }) => fault?.reason));
    assert.deepEqual([...verdicts], ['/health answers 503']);
    status = 200;
    await heard(proxy, 'recovered');
  });

  test("a process that hangs is found by checks, gets no user's request, and is back when it answers", async (t) => {
    const source = `http.createServer((_, r) => r.end('s')).listen(0, '127.0.0.1', function () { console.log('%d', this.address().port) })`;
    const child = spawn(process.execPath, ['-e', source], { env: { NO_COLOR: '1' } });
    t.after(() => child.kill('SIGKILL'));
    const url = `http://127.0.0.1:${parseInt((await once(child.stdout, 'data'))[0])}`;
    const proxy = await startProxy(t, [{ url }, await backend(t, named('h'))]);
    child.kill('SIGSTOP');
    assert.match((await heard(proxy, 'failing')).fault.reason, /does not answer/);
    for (let i = 0; i < 15; i++, await sleep(100)) assert.equal((await call(proxy.url)).text, 'h');
    child.kill('SIGCONT');
    await heard(proxy, 'recovered');
    assert.match((await callInTurn(2, proxy.url)).map(({ text }) => text).join(''), /s/);
  });

  test('a long request is no hang while the back end answers checks', async (t) => {
    const server = await holding(t);
    const proxy = await startProxy(t, [server]);
    raw(t, proxy.port, 'GET / HTTP/1.1\r\nHost: a\r\n\r\n');
    await until(() => server.checks.length >= 2);
    assert.deepEqual(proxy.events, []);
  });
});
