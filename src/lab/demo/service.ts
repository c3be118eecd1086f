/**
 * The demo instance: a small EPCIS-style query service, run as a process of its own. It answers `GET /events` (EPCIS 2)
 * and a SOAP `Poll` (EPCIS 1). Each query costs a fixed amount of real CPU, and the service keeps within its allowance
 * as a small VM would, so that several fit on a laptop and a full one answers slowly. With `IO_BOUND` a query only
 * waits for its turn, so the CPU says nothing of how full the service is.
 */
import { createServer, type IncomingMessage } from 'node:http';
import { text } from 'node:stream/consumers';
import { setTimeout as sleep } from 'node:timers/promises';
import { queryEvents, soapAnswer } from './epcis';

const { PORT, BOOT_SECONDS, ALLOWANCE, CAPACITY, IO_BOUND } = process.env;
/** Milliseconds that a query occupies the instance, and microseconds of CPU that it uses meanwhile. */
const SLOT = 1000 / Number(CAPACITY);
const COST = SLOT * Number(ALLOWANCE) * 10;
/** A query that would wait longer than this is refused. */
const MAX_WAIT_MS = IO_BOUND ? 60_000 : 1000;

let freeAt = 0;
let budget = 0;

function cpuUsed(): number {
  const { user, system } = process.cpuUsage();
  return user + system;
}

/** What handling the request has already cost counts towards the work, so the total is the same on any machine. */
function work(): void {
  budget = Math.max(budget, cpuUsed() - 4 * COST) + COST;
  while (cpuUsed() < budget);
}

async function answer(request: IncomingMessage): Promise<[status: number, type: string, body: string]> {
  const { pathname, searchParams } = new URL(request.url ?? '/', 'http://demo');
  if (pathname === '/health') return [200, 'text/plain', 'ready\n'];
  const isPoll = request.method === 'POST';
  if (!isPoll && pathname !== '/events') return [404, 'text/plain', 'Ask for GET /events, or POST a SOAP Poll\n'];
  const poll = isPoll ? await text(request) : '';

  const now = performance.now();
  if (freeAt - now > MAX_WAIT_MS) return [503, 'text/plain', 'overloaded\n'];
  freeAt = Math.max(freeAt, now) + SLOT;
  await sleep(freeAt - now);
  if (!IO_BOUND) work();
  if (isPoll) return [200, 'text/xml', soapAnswer(queryEvents(/urn:epc:[\w:.]+/.exec(poll)?.[0]))];
  const resultsBody = { eventList: queryEvents(searchParams.get('MATCH_epc') ?? undefined) };
  const epcisBody = { queryResults: { queryName: 'SimpleEventQuery', resultsBody } };
  return [200, 'application/json', JSON.stringify({ type: 'EPCISQueryDocument', schemaVersion: '2.0', epcisBody })];
}

const server = createServer({ keepAliveTimeout: 60_000 }, (request, response) => {
  answer(request).then(
    ([status, type, body]) => response.writeHead(status, { 'content-type': type, 'x-instance': PORT }).end(body),
    () => response.destroy(),
  );
});
setTimeout(() => server.listen(Number(PORT), '127.0.0.1'), Number(BOOT_SECONDS) * 1000 - performance.now());
process.on('SIGTERM', () => server.close(() => process.exit()));
