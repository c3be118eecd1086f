import { families } from './families';
import type { Red } from './kit/red';
import { register } from './kit/register';

export = function headroom(red: Red): void {
  for (const family of Object.values(families)) for (const node of family.nodes) register(red, node);
};
