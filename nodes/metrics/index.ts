import type { AnyNode } from '../kit/define';
import { metricsNode } from './metrics';

export const nodes: AnyNode[] = [metricsNode];
