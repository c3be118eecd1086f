/** The Headroom sidebar: the open flow's charts, and the lists of its nodes, refreshed while it is in view. */
import type { ChartIndex } from '../../../src/chart/types';
import { reasonOf } from '../../../src/values';
import { ChartView } from '../chart/view';
import { nodesAnswering, request } from '../runtime';
import { AlarmsSection } from './alarms';
import { DecisionsSection } from './decisions';
import { enlargeButton } from './enlarge';
import { InstancesSection } from './instances';
import type { NodeSection } from './node-section';
import { OutboxSection } from './outbox';
import { ParkedSection } from './parked';
import type { Section } from './section';
import './sidebar.css';

const TAB = 'headroom-charts';
const REFRESH_MS = 500;
const RETRY_MS = 5000;

/** A section for each node that answers the query. `nameOf` gives the title for a node without a name. */
const NODE_SECTIONS = [
  { query: 'alarms', title: 'Alarms', type: AlarmsSection, nameOf: () => '' },
  { query: 'decisions', title: 'Decisions', type: DecisionsSection, nameOf: fleetNameOf },
  { query: 'instances', title: 'Instances', type: InstancesSection, nameOf: () => '' },
  { query: 'parked', title: 'Parked', type: ParkedSection, nameOf: (node?: EditorNode | null) => node?.queue },
  { query: 'outbox', title: 'Waiting', type: OutboxSection, nameOf: (node?: EditorNode | null) => node?.routingKey },
];

function fleetNameOf(node?: EditorNode | null): unknown {
  return RED.nodes.node(String(node?.fleet))?.name;
}

/** The editor's nodes for a running node. In a subflow, its id joins those of its instances and its own with hyphens. */
function editorNodesOf(id: string): EditorNode[] {
  const node = RED.nodes.node(id);
  return node ? [node] : id.split('-').flatMap((part) => RED.nodes.node(part) ?? []);
}

/** A node that the editor does not know, such as one that another user has deployed, is shown on every tab. */
function isOnOpenFlow(id: string): boolean {
  const nodes = editorNodesOf(id);
  return !nodes.length || nodes.flatMap((node) => node.users ?? node).some(({ z }) => z === RED.workspaces.active());
}

function topToBottom<Entry extends { id: string }>(entries: Entry[]): Entry[] {
  const heightOf = ({ id }: Entry): number => Number(editorNodesOf(id)[0]?.y ?? 0);
  return entries.filter(({ id }) => isOnOpenFlow(id)).sort((a, b) => heightOf(a) - heightOf(b));
}

class Sidebar {
  private readonly content = $('<div class="headroom-sidebar">');
  private readonly hint = $('<p class="headroom-hint">').appendTo(this.content);
  private sections = new Map<string, Section>();
  private timer = 0;
  private open = true;

  constructor() {
    const pane = $('<div class="headroom-pane">').append(this.content);
    RED.sidebar.addTab({
      id: TAB,
      label: 'headroom',
      name: 'Headroom',
      iconClass: 'fa fa-line-chart',
      content: pane,
      toolbar: enlargeButton(pane, this.content),
      pinned: true,
      enableOnEdit: true,
    });
    RED.comms.subscribe('status/#', this.reveal);
    void this.poll();
  }

  close(): void {
    this.open = false;
    clearTimeout(this.timer);
    RED.comms.unsubscribe('status/#', this.reveal);
    RED.sidebar.removeTab(TAB);
  }

  /** Opens the sidebar once, when a chart of the open flow first has something to show. */
  private readonly reveal = (topic: string, status: { fill?: string }): void => {
    const node = RED.nodes.node(topic.slice('status/'.length));
    if (node?.type !== 'headroom-chart' || status.fill !== 'green' || !isOnOpenFlow(node.id)) return;
    // Not from within the editor's loop over its subscribers.
    setTimeout(() => RED.comms.unsubscribe('status/#', this.reveal));
    RED.sidebar.show(TAB);
  };

  private async poll(): Promise<void> {
    let wait = REFRESH_MS;
    if (!document.hidden && this.content.is(':visible')) {
      try {
        await this.refresh();
      } catch (error) {
        this.hint.text(`${reasonOf(error)}. What is shown may be out of date.`).show();
        wait = RETRY_MS;
      }
    }
    if (this.open) this.timer = window.setTimeout(() => void this.poll(), wait);
  }

  private async refresh(): Promise<void> {
    const [charts, ...answering] = await Promise.all([
      request<ChartIndex[]>('charts'),
      ...NODE_SECTIONS.map(({ query }) => nodesAnswering(query)),
    ]);
    const wanted = new Map<string, Section>();
    const sectionFor = <Kind extends Section>(key: string, create: () => Kind): Kind => {
      wanted.set(key, this.sections.get(key) ?? create());
      return wanted.get(key) as Kind;
    };

    const views = topToBottom(charts).map(
      (chart) => [sectionFor(chart.id, () => new ChartView(chart.id)), chart] as const,
    );
    NODE_SECTIONS.forEach(({ query, title, type, nameOf }, index) => {
      for (const { id, name } of topToBottom(answering[index])) {
        const section = sectionFor<NodeSection<unknown>>(`${query} ${id}`, () => new type(id));
        section.update([title, name || nameOf(RED.nodes.node(id))].filter(Boolean).join(': '));
      }
    });
    this.arrange(wanted);
    this.hint.text('This flow has no deployed chart, alarm, fleet, consumer or publisher.').toggle(!wanted.size);
    for (const [view, chart] of views) await view.update(chart);
  }

  private arrange(wanted: Map<string, Section>): void {
    if (String([...wanted.keys()]) === String([...this.sections.keys()])) return;
    for (const [key, section] of this.sections) if (!wanted.has(key)) section.destroy();
    for (const section of wanted.values()) this.content.append(section.element);
    this.sections = wanted;
  }
}

let sidebar: Sidebar | undefined;

/** What the chart node adds to its editor definition. */
export const chartExtras = {
  align: 'right',
  button: { onclick: (): void => RED.sidebar.show(TAB) },
  onpaletteadd: (): void => void (sidebar = new Sidebar()),
  onpaletteremove: (): void => sidebar?.close(),
};
