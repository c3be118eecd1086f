import type { AnyNode } from '../kit/define';
import { decider } from './decider';
import { planner } from './planner';

export const nodes: AnyNode[] = [decider, planner];
