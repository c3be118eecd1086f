import type { AnyNode } from '../kit/define';

export const nodes: AnyNode[] = [];
