import type { AnyNode } from '../kit/define';
import { alarm } from './alarm';

export const nodes: AnyNode[] = [alarm];
