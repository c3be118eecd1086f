import type { AnyNode } from '../kit/define';
import { proxyNode } from './proxy';

export const nodes: AnyNode[] = [proxyNode];
