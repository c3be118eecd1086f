/** Every node, by family. A family is a folder here, with one colour and one icon. `palette.ts` groups the nodes for users. */
import { nodes as alarm } from './alarm';
import { nodes as amqp } from './amqp';
import { nodes as chart } from './chart';
import { nodes as control } from './control';
import { nodes as fleet } from './fleet';
import { nodes as forecast } from './forecast';
import type { AnyNode } from './kit/define';
import { nodes as lab } from './lab';
import { nodes as metrics } from './metrics';
import { nodes as proxy } from './proxy';
import { nodes as scaling } from './scaling';

export interface Family {
  nodes: AnyNode[];
  color: string;
}

export const families: Record<string, Family> = {
  fleet: { nodes: fleet, color: '#8fc1e3' },
  forecast: { nodes: forecast, color: '#b9b2e8' },
  alarm: { nodes: alarm, color: '#f0a8a0' },
  scaling: { nodes: scaling, color: '#8fd3c7' },
  proxy: { nodes: proxy, color: '#a9c4d4' },
  amqp: { nodes: amqp, color: '#f5b183' },
  control: { nodes: control, color: '#f0d58c' },
  lab: { nodes: lab, color: '#b8d99a' },
  metrics: { nodes: metrics, color: '#b8d99a' },
  chart: { nodes: chart, color: '#b8d99a' },
};
