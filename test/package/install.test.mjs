import assert from 'node:assert/strict';
import { test } from 'node:test';
import { pathToFileURL } from 'node:url';
import { freshClone, install, packTarball } from '#support/install';
import { startNodeRed } from '#support/node-red';
import { declarations } from '#support/pack';
import { runExperiment } from '#support/experiments';

const NAME = '@headroom-loops/node-red';
const sources = {
  'the packed tarball': packTarball,
  'a git URL': async () => `git+${pathToFileURL(await freshClone())}`,
};

for (const [name, source] of Object.entries(sources)) {
  test(`installed from ${name}, every node loads with its icon and the examples run`, async (t) => {
    const red = await startNodeRed({ userDir: await install(await source()), link: false });
    t.after(() => red.stop());
    const get = (path, accept = 'application/json') => fetch(`${red.url}/${path}`, { headers: { accept } });

    const [set] = (await (await get(`nodes/${NAME}`)).json()).nodes;
    assert.equal(set.err, undefined);
    assert.deepEqual(set.types.toSorted(), declarations.map(({ type }) => type).sort());

    const page = await (await get(`nodes/${NAME}/headroom`, 'text/html')).text();
    const icons = new Set(page.match(/headroom-\w+\.svg/g));
    assert.deepEqual([...icons].sort(), (await (await get('icons')).json())[NAME].sort());
    for (const icon of icons) assert.match(await (await get(`icons/${NAME}/${icon}`)).text(), /^<svg/);

    await red.deploy([
      { id: 'fleet', type: 'headroom-fleet', provider: 'kubernetes', deployment: 'none', kubeconfig: 'none' },
      { id: 'allocator', type: 'headroom-allocator', fleet: 'fleet', wires: [[]] },
    ]);
    assert.match((await red.next('catch')).error.message, /run: npm install @kubernetes\/client-node@\d/);

    const installed = async (example) => (await get(`library/examples/flows/${NAME}/${example}`)).json();
    const [tableII] = await runExperiment(red, await installed('Lab/Proliot Table II'), 6);
    assert.ok(tableII.every((row) => row.energy >= 420));
    const [table41] = await runExperiment(red, await installed('Lab/Prefetch Table 4.1'), 21);
    assert.ok(table41.every((row) => row.rmse > 0));
  });
}
