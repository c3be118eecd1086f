// A private RabbitMQ on loopback, with its own files, ports and Erlang port mapper.
import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import amqp from 'amqplib';
import { findProgram } from '#tools/find-program';
import { end, tethered } from './tether.mjs';
import { freePort, until } from './wait.mjs';

class Rabbit {
  log = '';
  #env;
  #epmd;
  #server;

  constructor(port, env) {
    this.port = port;
    this.url = `amqp://127.0.0.1:${port}`;
    this.#env = env;
    this.#epmd = tethered(findProgram('epmd'), [], env);
  }

  /** Starts the broker, after `kill` with the data that it left. */
  async start() {
    const server = (this.#server = tethered(findProgram('rabbitmq-server'), [], this.#env));
    for (const stream of [server.stdout, server.stderr]) stream.on('data', (text) => (this.log += text));
    const up = async () => {
      if (server.signalCode) throw new Error(`RabbitMQ ended:\n${this.log}`);
      return this.withChannel(() => true).catch(() => false);
    };
    await until(up, () => `RabbitMQ to start:\n${this.log}`, 180);
  }

  /** kill -9. */
  kill() {
    return end(this.#server);
  }

  async stop() {
    await Promise.all([this.kill(), end(this.#epmd)]);
    rmSync(this.#env.HOME, { recursive: true, force: true, maxRetries: 3 });
  }

  /** Runs `action` on a confirm channel of a connection of its own. */
  async withChannel(action) {
    const connection = await amqp.connect(this.url, { noDelay: true });
    connection.on('error', () => {});
    try {
      return await action((await connection.createConfirmChannel()).on('error', () => {}));
    } finally {
      await connection.close();
    }
  }

  /**
   * Declares a durable queue and adds `count` messages, by default the texts 0, 1, 2… `declare` and `properties` are
   * amqplib's options for the queue and the messages.
   */
  fill(queue, count, { body = String, declare, properties } = {}) {
    return this.withChannel(async (channel) => {
      await channel.assertQueue(queue, declare);
      for (let index = 0; index < count; index++) {
        channel.sendToQueue(queue, Buffer.from(body(index)), properties);
        if (index % 2000 === 1999) await channel.waitForConfirms();
      }
      await channel.waitForConfirms();
    });
  }

  /** The number of messages that wait in a queue, not counting those delivered and unacked. */
  ready(queue) {
    return this.withChannel(async (channel) => (await channel.checkQueue(queue)).messageCount);
  }
}

/** `config` is added to rabbitmq.conf. The login is guest, guest. */
export async function startRabbit({ config = '' } = {}) {
  const folder = mkdtempSync(join(tmpdir(), 'headroom-rabbit-'));
  const ports = new Set();
  while (ports.size < 3) ports.add(await freePort());
  const [port, distribution, mapper] = ports;
  writeFileSync(join(folder, 'plugins'), '[].');
  writeFileSync(join(folder, 'rabbitmq.conf'), `distribution.listener.interface = 127.0.0.1\n${config}\n`);
  const rabbit = new Rabbit(port, {
    PATH: process.env.PATH,
    LANG: 'C.UTF-8',
    HOME: folder,
    RABBITMQ_CONF_ENV_FILE: join(folder, 'none'),
    RABBITMQ_ADVANCED_CONFIG_FILE: join(folder, 'none.config'),
    RABBITMQ_CONFIG_FILE: join(folder, 'rabbitmq.conf'),
    RABBITMQ_ENABLED_PLUGINS_FILE: join(folder, 'plugins'),
    RABBITMQ_MNESIA_BASE: join(folder, 'data'),
    RABBITMQ_LOG_BASE: join(folder, 'log'),
    RABBITMQ_NODENAME: `headroom${port}@localhost`,
    RABBITMQ_NODE_IP_ADDRESS: '127.0.0.1',
    RABBITMQ_NODE_PORT: port,
    RABBITMQ_DIST_PORT: distribution,
    // Schedulers that spin while idle would take the processor from what is being tested.
    RABBITMQ_SERVER_ADDITIONAL_ERL_ARGS: '+sbwt none +sbwtdcpu none +sbwtdio none -start_epmd false',
    ERL_EPMD_ADDRESS: '127.0.0.1',
    ERL_EPMD_PORT: mapper,
  });
  try {
    await rabbit.start();
  } catch (error) {
    await rabbit.stop();
    throw error;
  }
  return rabbit;
}
