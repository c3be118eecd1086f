import { families } from './families';
import { serveEndpoints } from './kit/endpoints';
import { forgetDeletedNodes } from './kit/memory';
import type { Red } from './kit/red';
import { register } from './kit/register';

export = function headroom(red: Red): void {
  serveEndpoints(red);
  forgetDeletedNodes(red);
  for (const family of Object.values(families)) for (const node of family.nodes) register(red, node);
};
