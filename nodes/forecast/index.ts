import type { AnyNode } from '../kit/define';
import { aging } from './aging';
import { arima } from './arima';

export const nodes: AnyNode[] = [arima, aging];
