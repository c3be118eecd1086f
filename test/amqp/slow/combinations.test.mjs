// The combinations of test/unit/work-engine.test.mjs in a real Node-RED, on RabbitMQ and on the local queue.
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { test } from 'node:test';
import { relay, script } from '#support/amqp';
import { ATTEMPTS, combination, KEYS, Ledger, nameOf } from '#support/combinations';
import { scratchFolder } from '#support/install';
import { startNodeRed } from '#support/node-red';
import { startRabbit } from '#support/rabbitmq';
import { acking, startService, upTo } from '#support/tabs';
import { until } from '#support/wait';

const MESSAGES = 40;
/** SEED=100, say, tries other combinations. */
const FIRST_SEED = Number(process.env.SEED ?? 1);
const EVENTS = ['cut', 'edit', 'kill', 'deploy', 'prefetch', 'clock', 'cut'];

const single = { 'x-single-active-consumer': true };
const quorum = { 'x-queue-type': 'quorum' };
const KINDS = {
  classic: {},
  quorum,
  'single-active': single,
  'single-active quorum': { ...single, ...quorum },
  stream: { 'x-queue-type': 'stream' },
};

async function declare(rabbit, { queue, kind, limit }) {
  const queueArguments = { ...KINDS[kind] };
  const policy = (pattern, definition) => rabbit.api('PUT', `policies/%2F/${queue}`, { pattern, definition });
  const deadLetterTo = (key) => ({ 'x-dead-letter-exchange': '', 'x-dead-letter-routing-key': key });
  if (limit === 'expiry') await policy(`^${queue}.`, { expires: 300, 'message-ttl': 300 });
  if (limit === 'delivery limit' && kind.includes('quorum')) await policy(`^${queue}`, { 'delivery-limit': 3 });
  if (limit === 'length' && kind !== 'stream') queueArguments['x-max-length'] = MESSAGES;
  if (limit === 'dead-letter loop' && kind !== 'stream') {
    Object.assign(queueArguments, deadLetterTo(`${queue}-wait`));
    await rabbit.fill(`${queue}-wait`, 0, { declare: { arguments: { ...deadLetterTo(queue), 'x-message-ttl': 50 } } });
  }
  await rabbit.fill(queue, 0, { declare: { arguments: queueArguments } });
}

/** The work is on a tab of its own, so that an edit of that tab's environment replaces it and not the consumer. */
function flowOf({ queue, shape, prefetch, ordered, limited, unique }, service, autoStart) {
  const id = (name) => `${queue}_${name}`;
  const keys = {
    orderBy: ordered && 'payload.key',
    limitBy: limited && 'payload.tenant',
    uniqueBy: unique && 'payload.id',
  };
  const settings = { queue, prefetch, attempts: ATTEMPTS, ceiling: 10, streamStart: 'first', rateLimit: 10, autoStart };
  const wires = { plain: ['call'], 'two wires': ['ack', 'call'], split: ['parts'] }[shape].map(id);
  const work = [
    { id: id('in'), type: 'link in', links: [id('out')], wires: [wires] },
    script(id('parts'), 'msg.payload = [msg.payload, null]; return msg;', [id('split')]),
    { id: id('split'), type: 'split', wires: [[id('route')]] },
    script(id('route'), 'return msg.payload ? [msg] : [null, msg];', [id('call')], [id('ack')]),
    { ...service.node, id: id('call'), wires: [[id('ack')]] },
    acking(id('ack'), { delay: 0.2 }),
  ];
  const used = Object.fromEntries(Object.entries(keys).filter(([, path]) => path));
  if (queue.startsWith('local')) delete settings.streamStart;
  const broker = queue.startsWith('local') ? 'disk' : 'rabbit';
  return [
    { id: id('publisher'), type: 'headroom-publisher', broker, routingKey: queue, wires: [['confirmed']] },
    { id: id('consumer'), type: 'headroom-consumer', broker, ...settings, ...used, wires: [[id('out')]] },
    { id: id('out'), type: 'link out', mode: 'link', links: [id('in')], wires: [] },
    ...work.map((node) => ({ ...node, z: 'work' })),
  ];
}

test('through deploys, cuts, crashes and a slow clock, every message ends done or parked', async (t) => {
  const userDir = scratchFolder();
  const slowClock = join(userDir, 'slow-clock.cjs');
  writeFileSync(slowClock, 'const { now } = Date; Date.now = () => now() - 3_600_000;');
  let red;
  t.after(() => red?.stop());
  const rabbit = await startRabbit({ management: true });
  t.after(() => rabbit.stop());
  red = await startNodeRed({ userDir });
  const network = await relay(t, rabbit.port);

  const runs = upTo(16).map((index) => {
    const run = combination(FIRST_SEED + index, MESSAGES);
    return { ...run, queue: `${index < 12 ? 'rabbit' : 'local'}${run.seed}q`, ledger: new Ledger(run) };
  });
  const service = await startService(t, (body) => {
    const { run, id } = JSON.parse(body);
    return runs[run].ledger.answer(id);
  });
  let edits = 0;
  const flow = (autoStart = true) => [
    { id: 'rabbit', type: 'headroom-broker', url: network.url },
    { id: 'disk', type: 'headroom-broker', mode: 'local' },
    { id: 'work', type: 'tab', label: 'Work', env: [{ name: 'EDITS', type: 'str', value: String(edits) }] },
    ...runs.flatMap((run) => flowOf(run, service, autoStart)),
  ];
  for (const run of runs.filter(({ queue }) => queue.startsWith('rabbit'))) await declare(rabbit, run);
  await red.deploy(flow(false));
  for (const [run, { queue }] of runs.entries()) {
    await red.send(
      `${queue}_publisher`,
      ...upTo(MESSAGES).map((id) => ({ payload: { run, id, key: id % KEYS, tenant: id % 2 } })),
    );
  }
  await red.take('confirmed', runs.length * MESSAGES);
  await red.deploy(flow());

  const restart = async (execArgv) => {
    await red.stop('SIGKILL');
    red = await startNodeRed({ userDir, execArgv });
  };
  const events = {
    cut: network.cut,
    edit: () => ++edits && red.deploy(flow(), { type: 'nodes' }),
    deploy: () => red.deploy(flow()),
    prefetch: () =>
      Promise.all(runs.map(({ queue, pick }) => red.send(`${queue}_consumer`, { payload: pick(1, 5, 40) }))),
    kill: () => restart([]),
    clock: () => restart(['--require', slowClock]),
  };
  const stateOf = async ({ queue, ledger }) => {
    const { text } = await red.status(`${queue}_consumer`, /^/);
    return `${queue} has not done ${ledger.missing([])}. Its status is: ${text}`;
  };
  /** A failure says all that is known in its own message, since nothing else of the output may be kept. */
  const explained = async (run, step) => {
    try {
      await step();
    } catch (error) {
      const queues = await rabbit.ctl('list_queues', 'name', 'messages_ready', 'messages_unacknowledged', 'consumers');
      const own = (text) => text.split('\n').filter((line) => line.includes(run.queue));
      const lines = [error.message, nameOf(run), await stateOf(run), `Calls: ${run.ledger.history.join(' ')}`];
      throw new Error([...lines, ...own(queues), ...own(red.log).slice(-20)].join('\n'), { cause: error });
    }
  };
  const isFinished = ({ ledger, fates }) => fates.every((fate, id) => ledger.done.has(id) || /bad|invalid/.test(fate));
  for (const event of EVENTS) {
    // The healthy messages of every queue move on between any two events.
    const before = runs.map(({ ledger }) => ledger.done.size);
    for (const [index, run] of runs.entries()) {
      const hasMoved = () => run.ledger.done.size > before[index] || isFinished(run);
      await explained(run, () => until(hasMoved, `progress before ${event}`, 90));
    }
    for (const { ledger } of runs) ledger.history.push(`[${event}]`);
    await events[event]();
  }

  for (const run of runs) {
    let parked = [];
    const isOver = async () => {
      const response = await fetch(`${red.url}/headroom/nodes/parked/${run.queue}_consumer?limit=1000`);
      const { messages = [] } = response.status === 200 ? await response.json() : {};
      parked = messages.map(({ preview }) => JSON.parse(preview).id);
      return !run.ledger.missing(parked).length;
    };
    await explained(run, async () => {
      await until(isOver, () => `messages ${run.ledger.missing(parked)} to be done or parked`, 90);
      run.ledger.check(parked, EVENTS.length);
    });
  }
});
