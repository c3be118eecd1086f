import type { AnyNode } from '../kit/define';
import { controllers } from './controllers';

export const nodes: AnyNode[] = [...controllers];
