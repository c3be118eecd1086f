import type { AnyNode } from '../kit/define';
import { adaptive } from './adaptive';
import { controllers } from './controllers';
import { tuner } from './tuner';

export const nodes: AnyNode[] = [adaptive, ...controllers, tuner];
