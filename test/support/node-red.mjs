// A real Node-RED in a process of its own, which finds the pack through its real loader.
import { fork } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { root } from '#tools/project';
import { example, linkPack } from '#tools/user-folder';
import { freePort, until } from './wait.mjs';

export { example, root };

/** Wires an output of the node with this id to a probe as well. */
export function tap(flow, id, probe, output = 0) {
  flow.find((node) => node.id === id).wires[output].push(probe);
}

/**
 * Completes a flow: nodes without `z` go on a tab, every wire to an unknown id gets a probe of that id, and errors go to
 * the probe `catch`. A node without `wires` is a config node.
 */
function complete(flow) {
  const nodes = flow.map((node) => (node.wires ? { z: 'tab', x: 100, y: 100, ...node } : node));
  if (!nodes.some((node) => node.id === 'tab')) nodes.push({ id: 'tab', type: 'tab', label: 'Test' });
  for (const { id } of nodes.filter((node) => node.type === 'tab')) {
    nodes.push({ id: `catch-${id}`, type: 'catch', z: id, x: 100, y: 100, wires: [['catch']] });
  }
  for (const { z, wires = [] } of [...nodes]) {
    for (const id of wires.flat()) {
      // Node-RED takes the type of every Catch node for a reference to this probe, and restarts them all if it moves.
      const tab = id === 'catch' ? 'tab' : z;
      if (!nodes.some((node) => node.id === id)) nodes.push({ id, type: 'probe', z: tab, x: 100, y: 100, wires: [] });
    }
  }
  return nodes;
}

class NodeRed {
  /** All that Node-RED has printed. */
  log = '';
  #received = new Map();
  #statuses = new Map();
  #statusWatchers = new Set();
  #calls = new Map();
  #called = 0;
  #starts = 0;
  #isReplacingFlows = false;

  constructor(child, url, userDir, temporary) {
    Object.assign(this, { child, url, userDir, temporary });
    for (const stream of [child.stdout, child.stderr]) stream.on('data', (text) => (this.log += text));
    child.on('exit', () => this.#calls.forEach((settle) => settle({ error: `Node-RED ended:\n${this.log}` })));
    child.on('message', (event) => {
      if (event.probe) this.received(event.probe).push(event.msg);
      else if (event.status) this.#show(event);
      else if (event.stopping) this.#forgetReplacedFlows();
      else if (event.started) this.#starts++;
      else this.#calls.get(event.call)(event);
    });
  }

  #show({ id, status }) {
    this.#statuses.set(id, status);
    for (const watch of this.#statusWatchers) watch();
  }

  /** The old flows go on sending until Node-RED begins to stop them, so the probes are not emptied earlier. */
  #forgetReplacedFlows() {
    if (this.#isReplacingFlows) this.#received.clear();
    this.#isReplacingFlows = false;
  }

  async ready() {
    const up = () => {
      if (this.child.stdout.closed) throw new Error(`Node-RED ended:\n${this.log}`);
      return this.#starts && this.log.includes('Server now running');
    };
    await until(up, () => `Node-RED to start:\n${this.log}`, 120);
    return this;
  }

  /** `type` is Node-RED's: full, flows or nodes. A `bare` flow is deployed as it is. A full deploy empties the probes. */
  async deploy(flow, { type = 'full', bare = false, headers } = {}) {
    const starts = this.#starts;
    this.#isReplacingFlows = type === 'full';
    const response = await fetch(`${this.url}/flows`, {
      method: 'POST',
      headers: { 'content-type': 'application/json', 'node-red-deployment-type': type, ...headers },
      body: JSON.stringify(bare ? flow : complete(flow)),
    });
    if (!response.ok) throw new Error(`Deploy failed: ${await response.text()}`);
    await until(
      () => this.#starts > starts,
      () => `the flows to start:\n${this.log}`,
      60,
    );
  }

  /** Runs `action(RED, argument)` inside Node-RED, where `require` is in scope, and returns its result. */
  evaluate(action, argument) {
    const call = this.#called++;
    this.child.send({ call, source: String(action), argument });
    return new Promise((resolve, reject) => {
      this.#calls.set(call, ({ result, error }) => {
        this.#calls.delete(call);
        if (error) reject(new Error(error));
        else resolve(result);
      });
    });
  }

  /** Hands messages to a node's input. With none, it presses an inject node's button. */
  send(id, ...messages) {
    const deliver = (RED, { id, messages }) => messages.forEach((msg) => RED.nodes.getNode(id).receive(msg));
    return this.evaluate(deliver, { id, messages: messages.length ? messages : [{}] });
  }

  /** The live array of the messages that a probe has received and nobody has taken. */
  received(probe) {
    if (!this.#received.has(probe)) this.#received.set(probe, []);
    return this.#received.get(probe);
  }

  /** Waits for a probe's next `count` messages and takes them. */
  async take(probe, count, seconds) {
    const state = () => `${count} at ${probe}, got ${this.received(probe).length}; errors: ${this.errors().slice(-3)}`;
    await until(() => this.received(probe).length >= count, state, seconds);
    return this.received(probe).splice(0, count);
  }

  async next(probe, seconds) {
    return (await this.take(probe, 1, seconds))[0];
  }

  /** The texts of the errors that have reached Catch. */
  errors() {
    return this.received('catch').map((msg) => msg.error.message);
  }

  /** Waits until a node's status matches, however briefly, and returns it. */
  status(id, pattern = /./, seconds = undefined) {
    const shown = () => this.#statuses.get(id) ?? {};
    const state = () => `status ${pattern} on ${id}, which shows ${shown().text}`;
    let match;
    const watch = () => (match ||= pattern.test(shown().text ?? '') && shown());
    this.#statusWatchers.add(watch);
    return until(watch, state, seconds).finally(() => this.#statusWatchers.delete(watch));
  }

  /** Waits for a line in the log. The log has a pipe of its own, so a line can arrive after a later message or status. */
  logged(pattern) {
    return until(
      () => pattern.test(this.log),
      () => `${pattern} in the log:\n${this.log}`,
    );
  }

  async stop(signal = 'SIGINT') {
    if (this.child.exitCode === null && this.child.signalCode === null) {
      this.child.kill(signal);
      await once(this.child, 'exit');
    }
    if (this.temporary) rmSync(this.userDir, { recursive: true, force: true });
  }
}

/**
 * Starts Node-RED on loopback. A `userDir` that is given is kept, so a second start is a restart. `link: false` leaves
 * it to the caller to install the pack. `settings` are merged into settings.js.
 */
export async function startNodeRed({ userDir, link = true, settings, env, execArgv = [], execPath, nodeRed } = {}) {
  const folder = userDir ?? mkdtempSync(join(tmpdir(), 'headroom-'));
  if (link) linkPack(folder);
  const uiPort = await freePort();
  const all = {
    uiHost: '127.0.0.1',
    uiPort,
    flowFile: 'flows.json',
    credentialSecret: 'test',
    nodesDir: join(root, 'test/support/probe'),
    telemetry: { enabled: false },
    externalModules: { palette: { allowInstall: false } },
    editorTheme: { tours: false },
    ...settings,
  };
  writeFileSync(join(folder, 'settings.js'), `module.exports = ${JSON.stringify(all)};`);
  const child = fork(join(nodeRed ?? join(root, 'node_modules/node-red'), 'red.js'), ['--userDir', folder], {
    env: { ...process.env, ...env },
    execArgv: ['--expose-gc', ...execArgv],
    execPath,
    silent: true,
    serialization: 'advanced',
  });
  return new NodeRed(child, `http://127.0.0.1:${uiPort}`, folder, !userDir).ready();
}
