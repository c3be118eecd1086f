import type { AnyNode } from '../kit/define';
import { adaptive } from './adaptive';
import { controllers } from './controllers';
import { relay } from './relay';
import { tuner } from './tuner';

export const nodes: AnyNode[] = [adaptive, ...controllers, tuner, relay];
