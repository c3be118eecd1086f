// Builds dist/: the runtime, file for file, and one editor page with every node's form and help.
import { cpSync, rmSync, writeFileSync, readdirSync } from 'node:fs';
import { join, sep } from 'node:path';
import { build } from 'esbuild';
import { root } from './project.mjs';

process.chdir(root);
rmSync('dist', { recursive: true, force: true });

const sources = ['src', 'nodes']
  .flatMap((folder) => readdirSync(folder, { recursive: true }).map((file) => join(folder, file)))
  .filter((file) => /(?<!\.d)\.ts$/.test(file) && !file.includes(`${sep}editor${sep}`));
// esbuild exports through two getters, which costs about 50 ns at each use of an import. No export is ever reassigned.
const footer = { js: 'if (module.exports.__esModule) module.exports = { ...module.exports };' };
await build({
  entryPoints: sources,
  outbase: '.',
  outdir: 'dist',
  platform: 'node',
  format: 'cjs',
  target: 'node20',
  footer,
});
cpSync('icons', 'dist/nodes/icons', { recursive: true });

const { catalogue } = await import('./catalogue.mjs');
const { registrationOf } = await import('./registration.mjs');
const { settingsList } = await import('#nodes/kit/describe');
const { template } = await import('#nodes/kit/template');

const dialogs = readdirSync('nodes/editor/dialogs').map((file) => `import './dialogs/${file}';`);
const { outputFiles } = await build({
  stdin: { contents: [...dialogs, `export * from './main';`].join('\n'), resolveDir: 'nodes/editor' },
  globalName: 'headroom',
  outdir: 'dist',
  write: false,
  bundle: true,
  minify: true,
  target: 'es2022',
  define: { DESCRIPTIONS: JSON.stringify(catalogue.map((node) => node.description)) },
});
const bundled = (extension) => outputFiles.find((file) => file.path.endsWith(extension)).text;
const settingsHelp = (settings) => (Object.keys(settings).length ? ['### Settings', settingsList(settings)] : []);
const pages = catalogue.flatMap(({ description, summary, help }) => [
  `<script type="text/html" data-template-name="${description.type}">\n${template(description)}\n</script>`,
  `<script type="text/markdown" data-help-name="${description.type}">`,
  [summary, ...help, ...settingsHelp(description.settings)].join('\n\n'),
  '</script>',
]);

const registrations = catalogue.map(({ description }) => registrationOf(description));
const script = (code) => `<script type="text/javascript">\n${code}\n</script>`;
writeFileSync(
  'dist/nodes/headroom.html',
  [`<style>${bundled('.css')}</style>`, script(bundled('.js')), script(registrations.join('\n')), ...pages].join('\n'),
);
cpSync('node_modules/uplot/LICENSE', 'dist/nodes/uplot.LICENSE');
