import { requirePrograms } from '../programs.mjs';
import { runTests, testsIn } from '../run-tests.mjs';

export const summary = 'The packed tarball in Node-RED 4.1 and 5, and `npm start`. Needs the npm registry.';

export function run() {
  requirePrograms(['chromium', 'rabbitmq-server']);
  runTests(testsIn('package'));
}
