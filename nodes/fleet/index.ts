import type { AnyNode } from '../kit/define';
import { allocator } from './allocator';
import { cpuMonitor } from './cpu-monitor';
import { fleet } from './fleet';
import { provider } from './provider';
import { queueMonitor } from './queue-monitor';

export const nodes: AnyNode[] = [fleet, cpuMonitor, queueMonitor, allocator, provider];
