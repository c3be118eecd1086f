// A private RabbitMQ on loopback, with its own files, ports and Erlang port mapper. It is the machine's own release,
// or the one in the root file system that RABBITMQ_ROOT names (see .tools/rabbitmq.mjs).
import { execFile } from 'node:child_process';
import { mkdtempSync, realpathSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { basename, dirname, join } from 'node:path';
import { promisify } from 'node:util';
import amqp from 'amqplib';
import { findProgram } from '#tools/find-program';
import { end, tethered } from './tether.mjs';
import { freePort, sleep, until } from './wait.mjs';

const ROOT = process.env.RABBITMQ_ROOT;
/** Schedulers that spin while idle would take the processor from what is being tested. */
const ERLANG_FLAGS = '+sbwt none +sbwtdcpu none +sbwtdio none -start_epmd false';

/** The command and arguments that run one of RabbitMQ's programs. */
function commandOf(program, args = []) {
  if (!ROOT)
    return [findProgram(program) ?? join(dirname(realpathSync(findProgram('rabbitmq-server'))), program), args];
  const enter = 'mount -t proc proc "$0/proc" && mount --rbind /dev "$0/dev" && exec chroot "$0" "$@"';
  const path = program === 'epmd' ? '/usr/bin/epmd' : `/usr/lib/rabbitmq/bin/${program}`;
  return ['unshare', ['-m', 'sh', '-c', enter, ROOT, path, ...args]];
}

/** What the nodes of a cluster share: a folder, an Erlang cookie and a port mapper. */
class Site {
  constructor(mapperPort) {
    this.folder = mkdtempSync(join(ROOT ? join(ROOT, 'tmp') : tmpdir(), 'headroom-rabbit-'));
    this.env = {
      PATH: `${process.env.PATH}:/usr/bin:/usr/sbin`,
      LANG: 'C.UTF-8',
      HOME: ROOT ? join('/tmp', basename(this.folder)) : this.folder,
      ERL_EPMD_ADDRESS: '127.0.0.1',
      ERL_EPMD_PORT: mapperPort,
    };
    this.write('.erlang.cookie', basename(this.folder));
    this.mapper = this.run('epmd');
  }

  /** Returns the file's path as RabbitMQ sees it. */
  write(name, text) {
    writeFileSync(join(this.folder, name), text, { mode: 0o600 });
    return join(this.env.HOME, name);
  }

  run(program, env) {
    return tethered(...commandOf(program), { ...this.env, ...env }, this.folder);
  }

  async remove() {
    await end(this.mapper);
    rmSync(this.folder, { recursive: true, force: true, maxRetries: 3 });
  }
}

const nodeName = (port) => `headroom${port}@localhost`;

class Rabbit {
  log = '';
  /** Such as '3.10' or '4.3'. */
  version;
  #site;
  #env;
  #server;

  constructor(site, { port, distributionPort, managementPort }, config) {
    Object.assign(this, { port, url: `amqp://127.0.0.1:${port}`, name: nodeName(port) });
    const lines = ['distribution.listener.interface = 127.0.0.1', config];
    if (managementPort) {
      this.managementUrl = `http://127.0.0.1:${managementPort}`;
      lines.push('management.tcp.ip = 127.0.0.1', `management.tcp.port = ${managementPort}`);
    }
    const home = site.env.HOME;
    this.#site = site;
    this.#env = {
      RABBITMQ_CONF_ENV_FILE: join(home, 'none'),
      RABBITMQ_ADVANCED_CONFIG_FILE: join(home, 'none.config'),
      RABBITMQ_CONFIG_FILE: site.write(`${port}.conf`, `${lines.join('\n')}\n`),
      RABBITMQ_ENABLED_PLUGINS_FILE: site.write(`${port}.plugins`, managementPort ? '[rabbitmq_management].' : '[].'),
      RABBITMQ_MNESIA_BASE: join(home, 'data'),
      RABBITMQ_LOG_BASE: join(home, 'log'),
      RABBITMQ_NODENAME: this.name,
      RABBITMQ_NODE_IP_ADDRESS: '127.0.0.1',
      RABBITMQ_NODE_PORT: port,
      RABBITMQ_DIST_PORT: distributionPort,
      RABBITMQ_SERVER_ADDITIONAL_ERL_ARGS: ERLANG_FLAGS,
    };
  }

  /** Starts the broker, after `kill` with the data that it left. */
  async start() {
    const server = (this.#server = this.#site.run('rabbitmq-server', this.#env));
    for (const stream of [server.stdout, server.stderr]) stream.on('data', (text) => (this.log += text));
    const up = async () => {
      if (server.exitCode !== null || server.signalCode) throw new Error(`RabbitMQ ended:\n${this.log}`);
      try {
        const version = await this.withChannel((_, { connection }) => connection.serverProperties.version);
        this.version = version.split('.', 2).join('.');
        return !this.managementUrl || (await this.api('GET', 'overview'));
      } catch {
        return sleep(100);
      }
    };
    await until(up, () => `RabbitMQ to start:\n${this.log}`, 180);
  }

  /** kill -9. */
  async kill() {
    if (this.#server) await end(this.#server);
  }

  async stop() {
    await this.kill();
    await this.#site.remove();
  }

  /** Runs rabbitmqctl, which takes a second or two, and returns what it prints. */
  async ctl(...args) {
    const env = { ...this.#site.env, ...this.#env, RABBITMQ_CTL_ERL_ARGS: ERLANG_FLAGS };
    const options = { env, cwd: this.#site.folder };
    return (await promisify(execFile)(...commandOf('rabbitmqctl', ['-q', ...args]), options)).stdout;
  }

  /** Calls the management API, as in `api('PUT', 'vhosts/lab')`. */
  async api(method, path, body) {
    // A kept connection could be used again just as the broker closes it.
    const headers = {
      authorization: `Basic ${btoa('guest:guest')}`,
      'content-type': 'application/json',
      connection: 'close',
    };
    const response = await fetch(`${this.managementUrl}/api/${path}`, { method, headers, body: JSON.stringify(body) });
    const text = await response.text();
    if (!response.ok) throw new Error(`${method} ${path}: ${response.status} ${text}`);
    return text && JSON.parse(text);
  }

  /** Runs `action(channel, connection)` on a confirm channel of a connection of its own. */
  async withChannel(action) {
    const connection = await amqp.connect(this.url, { noDelay: true });
    connection.on('error', () => {});
    try {
      const channel = await connection.createConfirmChannel();
      channel.on('error', () => {});
      return await action(channel, connection);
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

  /** Waits for a queue's next `count` messages, and takes them as amqplib gives them. */
  take(queue, count, seconds) {
    return this.withChannel(async (channel) => {
      const taken = [];
      await channel.prefetch(1000);
      await channel.consume(queue, (message) => taken.length < count && taken.push(message) && channel.ack(message));
      const state = () => `${count} messages in ${queue}, got ${taken.length}`;
      await until(() => taken.length === count, state, seconds);
      await channel.close();
      return taken;
    });
  }
}

async function startNodes(count, { config = '', management = false, files = {} }) {
  const site = new Site(await freePort());
  for (const [name, text] of Object.entries(files)) site.write(name, text);
  const ports = [];
  while (ports.length < count) {
    const managementPort = management ? await freePort() : undefined;
    ports.push({ port: await freePort(), distributionPort: await freePort(), managementPort });
  }
  const peers = ports.map(({ port }, at) => `cluster_formation.classic_config.nodes.${at + 1} = ${nodeName(port)}`);
  const formation = ['cluster_formation.peer_discovery_backend = classic_config', ...peers];
  const lines = [config.replaceAll('$HOME', site.env.HOME), ...(count > 1 ? formation : [])];

  const nodes = ports.map((own) => new Rabbit(site, own, lines.join('\n')));
  const stop = () => Promise.all(nodes.map((node) => node.kill())).then(() => site.remove());
  try {
    await Promise.all(nodes.map((node) => node.start()));
  } catch (error) {
    await stop();
    throw error;
  }
  return { nodes, urls: nodes.map(({ url }) => url), stop };
}

/**
 * The login is guest, guest. `config` is added to rabbitmq.conf, where `$HOME` is the folder that holds `files`, given as
 * name → text. `management` turns on the management API, at `managementUrl`.
 */
export async function startRabbit(options = {}) {
  return (await startNodes(1, options)).nodes[0];
}

/** Three nodes, as `{ nodes, urls, stop }`. The options are those of `startRabbit`. */
export async function startCluster(options = {}) {
  const cluster = await startNodes(3, options);
  const { running_nodes: running } = JSON.parse(await cluster.nodes[0].ctl('cluster_status', '--formatter', 'json'));
  if (running.length === 3) return cluster;
  await cluster.stop();
  throw new Error(`The cluster formed with ${running} only:\n${cluster.nodes.map(({ log }) => log).join('\n')}`);
}
