import type { AnyNode } from '../kit/define';
import { scheduleNode } from './schedule';

export const nodes: AnyNode[] = [scheduleNode];
