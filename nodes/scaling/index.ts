import type { AnyNode } from '../kit/define';
import { decider } from './decider';

export const nodes: AnyNode[] = [decider];
