import type { AnyNode } from '../kit/define';
import { aging } from './aging';
import { arima } from './arima';
import { forecast } from './forecast';

export const nodes: AnyNode[] = [forecast, arima, aging];
