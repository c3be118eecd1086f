/** Every node, by family. A family is a folder here, with an icon of its name. */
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
  category: string;
  color: string;
}

export const families: Record<string, Family> = {
  fleet: { nodes: fleet, category: 'elasticity', color: '#8fc1e3' },
  forecast: { nodes: forecast, category: 'elasticity', color: '#b9b2e8' },
  alarm: { nodes: alarm, category: 'elasticity', color: '#f0a8a0' },
  scaling: { nodes: scaling, category: 'elasticity', color: '#8fd3c7' },
  proxy: { nodes: proxy, category: 'elasticity', color: '#a9c4d4' },
  amqp: { nodes: amqp, category: 'prefetch', color: '#f5b183' },
  control: { nodes: control, category: 'prefetch', color: '#f0d58c' },
  lab: { nodes: lab, category: 'lab', color: '#b8d99a' },
  metrics: { nodes: metrics, category: 'lab', color: '#b8d99a' },
  chart: { nodes: chart, category: 'lab', color: '#b8d99a' },
};
