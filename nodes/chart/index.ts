import type { AnyNode } from '../kit/define';
import { chartNode } from './chart';

export const nodes: AnyNode[] = [chartNode];
