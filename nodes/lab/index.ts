import type { AnyNode } from '../kit/define';
import { loadNode } from './load';
import { scheduleNode } from './schedule';
import { scoreNode } from './score';

export const nodes: AnyNode[] = [loadNode, scheduleNode, scoreNode];
