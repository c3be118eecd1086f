// npm start: Node-RED on loopback with both loops running. Its flows and settings live in .demo/ and keep their edits.
import { randomBytes } from 'node:crypto';
import { existsSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { freePort } from './free-port.mjs';
import { prepare, root } from './project.mjs';
import { example, linkPack, packageName } from './user-folder.mjs';

const EXAMPLES = ['Scaling/Proliot loop', 'Control/HPA on a schedule'];

/** The examples, changed so that they start on deploy, use any free port, and take their broker from the environment. */
function demoFlows() {
  return EXAMPLES.flatMap(example).map((node) => {
    if (node.type === 'inject' && node.name === 'Start') return { ...node, once: true };
    if (node.type === 'headroom-proxy') return { ...node, name: 'proxy', port: 0, autoStart: true };
    if (node.type === 'headroom-broker') {
      return { ...node, name: 'This machine, or AMQP_URL', mode: '${HEADROOM_BROKER}', url: '${AMQP_URL}' };
    }
    return node;
  });
}

prepare();

const { palette } = await import('#nodes/palette');
const userDir = join(root, '.demo');
linkPack(userDir);

const settings = {
  uiHost: '127.0.0.1',
  flowFile: 'flows.json',
  flowFilePretty: true,
  credentialSecret: randomBytes(24).toString('hex'),
  telemetry: { enabled: false },
  editorTheme: { tours: false, palette: { categories: Object.keys(palette).map((job) => `headroom_${job}`) } },
};
const json = (value) => JSON.stringify(value, null, 2);
const files = {
  'package.json': json({ name: 'headroom-demo', private: true, dependencies: { [packageName]: 'file:..' } }),
  'settings.js': `module.exports = ${json(settings)};`,
  'flows.json': json(demoFlows()),
};
for (const [file, text] of Object.entries(files)) {
  if (!existsSync(join(userDir, file))) writeFileSync(join(userDir, file), `${text}\n`);
}

const port = process.env.PORT || (await freePort(1880).catch(() => freePort()));
process.env.HEADROOM_BROKER = process.env.AMQP_URL ? 'amqp' : 'local';
console.log(
  `Headroom: open http://127.0.0.1:${port}/ (${process.env.AMQP_URL ? 'RabbitMQ' : 'local queue'}). Ctrl-C stops it.`,
);

// Node-RED runs in this process, so that it gets the signals itself.
process.argv.splice(
  2,
  Infinity,
  '--userDir',
  userDir,
  '--settings',
  join(userDir, 'settings.js'),
  '--port',
  String(port),
);
await import('node-red/red.js');
