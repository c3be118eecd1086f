// Node-RED inside this process, without an editor, for running the lab's examples.
import { once } from 'node:events';
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { linkPack } from './user-folder.mjs';

export async function startHeadless() {
  const { default: RED } = await import('node-red');
  const userDir = mkdtempSync(join(tmpdir(), 'headroom-'));
  linkPack(userDir);
  RED.init({
    userDir,
    flowFile: 'flows.json',
    credentialSecret: false,
    httpAdminRoot: false,
    httpNodeRoot: false,
    telemetry: { enabled: false },
    logging: { console: { level: 'error' } },
  });
  await Promise.all([once(RED.events, 'flows:started'), RED.start()]);

  return {
    /** Deploys a flow, presses its Start button, and returns each score node's rows once `runs` of them are finished. */
    async runExperiment(flows, runs) {
      await Promise.all([once(RED.events, 'flows:started'), RED.runtime.flows.setFlows({ flows: { flows } })]);
      const tables = new Map(flows.filter(({ type }) => type === 'headroom-score').map(({ id }) => [id, []]));
      await new Promise((resolve, reject) => {
        RED.hooks.add('onSend.experiment', ([{ source, msg }]) => {
          if (tables.has(source.id)) tables.set(source.id, msg.payload);
          if ([...tables.values()].every((rows) => rows.length === runs)) resolve();
        });
        RED.hooks.add('onComplete.experiment', ({ error }) => void (error && reject(new Error(error))));
        RED.nodes.getNode(flows.find(({ type, name }) => type === 'inject' && name === 'Start').id).receive();
      }).finally(() => RED.hooks.remove('*.experiment'));
      return [...tables.values()];
    },
    async stop() {
      await RED.stop();
      rmSync(userDir, { recursive: true, force: true });
    },
  };
}
