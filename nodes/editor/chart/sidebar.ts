/** The Charts sidebar: the chart nodes of the open flow, refreshed while it is in view. */
import type { ChartIndex } from '../../../src/chart/types';
import './sidebar.css';
import { ChartView } from './view';

const TAB = 'headroom-charts';
const ROUTE = 'headroom/charts';
const REFRESH_MS = 500;

/** A chart inside a subflow has an id of its own at run time, which the editor does not know: it shows on every tab. */
function isOnOpenFlow(id: string): boolean {
  return (RED.nodes.node(id)?.z ?? RED.workspaces.active()) === RED.workspaces.active();
}

class Sidebar {
  private readonly content = $('<div class="headroom-sidebar">');
  private readonly hint = $('<p class="headroom-hint">').appendTo(this.content);
  private readonly views = new Map<string, ChartView>();
  private timer = 0;
  private open = true;

  constructor() {
    RED.sidebar.addTab({
      id: TAB,
      label: 'charts',
      name: 'Headroom charts',
      iconClass: 'fa fa-line-chart',
      content: this.content,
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

  /** Comes forward once, when a chart of the open flow first has something to show. */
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
      } catch {
        this.hint.text('Cannot read the charts: Node-RED is out of reach, or you are not logged in.').show();
        wait *= 10;
      }
    }
    if (this.open) this.timer = window.setTimeout(() => void this.poll(), wait);
  }

  private async refresh(): Promise<void> {
    const place = ({ id }: ChartIndex): number => Number(RED.nodes.node(id)?.y ?? 0);
    const charts = ((await $.getJSON(ROUTE)) as ChartIndex[]).filter(({ id }) => isOnOpenFlow(id));
    charts.sort((a, b) => place(a) - place(b));
    if (String(charts.map(({ id }) => id)) !== String([...this.views.keys()])) {
      this.views.forEach((view) => view.destroy());
      this.views.clear();
      for (const { id } of charts) this.views.set(id, new ChartView(`${ROUTE}/${encodeURIComponent(id)}`));
      this.views.forEach((view) => this.content.append(view.element));
    }
    this.hint.text('This flow has no deployed chart node.').toggle(!charts.length);
    for (const chart of charts) await this.views.get(chart.id)!.update(chart);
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
