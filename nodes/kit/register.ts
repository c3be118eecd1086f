/** Runs declared nodes in Node-RED: checks their settings, and gives errors and shutdown one path each. */
import type { Message } from '../../src/messages';
import { reasonOf } from '../../src/values';
import type { AnyNode, Behaviour } from './define';
import { credentialTypes } from './describe';
import { createHost } from './host';
import { parseSettings } from './parse';
import type { Red, RedNode, Send } from './red';
import type { Settings } from './settings';
import { fullNameOf, isRemovedFromSubflow } from './subflows';
import { addUser } from './users';

type Started = Behaviour & { service?: unknown; failure?: string };

/** Our running nodes, in which a node finds the service of its config node. */
const started = new WeakMap<RedNode, Started>();

/** The setting `mode` of each running node. It decides which settings apply to the users of a config node. */
const modes = new WeakMap<RedNode, unknown>();

/** By type, the settings of the nodes that have been registered. */
export const registeredSettings = new Map<string, Settings>();

export function register(red: Red, declared: AnyNode): void {
  function construct(this: RedNode, config: Record<string, unknown>): void {
    red.nodes.createNode(this, config);
    this.name = fullNameOf(red, this);
    run(declared, this, config, red);
  }
  red.nodes.registerType(declared.type, construct, { credentials: credentialTypes(declared.settings) });
  registeredSettings.set(declared.type, declared.settings);
  declared.setup?.(red);
}

function run(declared: AnyNode, node: RedNode, config: Record<string, unknown>, red: Red): void {
  const { host, release } = createHost(red, node);
  const removeUser = addUser(declared.type, declared.settings, config);
  let behaviour: Started | undefined;
  let starting: Promise<unknown> | undefined;

  const begin = (result: Started): void => void started.set(node, (behaviour = result));
  const refuse = (error: unknown): void => {
    const failure = reasonOf(error);
    host.status.error(failure);
    node.error(failure);
    begin({ failure, input: () => Promise.reject(new Error(failure)) });
  };
  try {
    const options = readOptions(red, declared.settings, { ...config, ...node.credentials });
    modes.set(node, options.mode);
    const result = declared.start(options, host);
    if (result instanceof Promise) starting = result.then(begin, refuse);
    else begin(result);
  } catch (error) {
    refuse(error);
  }

  const fail = (error: unknown, done: (error: unknown) => void): void => {
    host.status.error(reasonOf(error));
    // Node-RED's debug pane shows text whole, and an Error as a folded object.
    done(reasonOf(error));
  };
  const receive = (msg: Message, send: Send, done: (error?: unknown) => void): void => {
    if (!behaviour) return void starting?.then(() => receive(msg, send, done));
    try {
      const result = behaviour.input?.(msg, send);
      if (!result) return done();
      result.then(
        () => done(),
        (error) => fail(error, done),
      );
    } catch (error) {
      fail(error, done);
    }
  };
  node.on('input', receive);

  const close = async (removed: boolean): Promise<void> => {
    removeUser();
    if (!behaviour) await starting;
    host.status.close();
    try {
      await behaviour?.close?.(removed);
    } finally {
      await release();
    }
  };
  node.on('close', (removed, done) => {
    void close(removed || isRemovedFromSubflow(node.id))
      .catch((error) => node.error(reasonOf(error)))
      .finally(done);
  });
}

/** It is deployed, and an error in its settings or its start keeps it from running. */
export function hasFailedToStart(red: Red, id: string): boolean {
  const node = red.nodes.getNode(id);
  return !!node && !!started.get(node)?.failure;
}

export function readOptions(red: Red, settings: Settings, raw: Record<string, unknown>): Record<string, unknown> {
  const { values, problems } = parseSettings(settings, raw, (id) => modes.get(red.nodes.getNode(id)!));
  if (Object.keys(problems).length) throw new Error(Object.values(problems).join('; '));
  for (const [key, field] of Object.entries(settings)) {
    if (field.kind !== 'config' || !values[key]) continue;
    const node = red.nodes.getNode(values[key] as string);
    if (!node || node.type !== field.type) throw new Error(`${field.label}: its config node is missing or disabled`);
    const ours = started.get(node);
    if (ours?.failure) throw new Error(`${field.label}: ${ours.failure}`);
    values[key] = ours ? ours.service : node;
  }
  return values;
}
