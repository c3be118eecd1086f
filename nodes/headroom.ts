import { families } from './families';
import { watchDeploys } from './kit/deploys';
import { serveEndpoints } from './kit/endpoints';
import { watchFlows } from './kit/lifecycle';
import { forgetDeletedNodes } from './kit/memory';
import { moveStateIntoProjects } from './kit/project-store';
import type { Red } from './kit/red';
import { register } from './kit/register';
import { watchSubflows } from './kit/subflows';

export = function headroom(red: Red): void {
  watchDeploys(red);
  serveEndpoints(red);
  moveStateIntoProjects(red);
  forgetDeletedNodes(red);
  watchFlows(red);
  watchSubflows(red);
  for (const family of Object.values(families)) for (const node of family.nodes) register(red, node);
};
