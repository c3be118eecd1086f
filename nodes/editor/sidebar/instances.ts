/** A fleet's instances. */
import { durationText } from '../../../src/chart/format';
import { brief } from '../../../src/values';
import { ask } from '../runtime';
import { NodeSection } from './node-section';

interface InstanceList {
  instances: { id: string; state: string; cpu?: number; ageSeconds?: number; lastOutput?: string }[];
  warning?: string;
}

const MAX_SHOWN = 100;

export class InstancesSection extends NodeSection<InstanceList> {
  constructor(id: string) {
    super(id, 'headroom-instances', 1);
  }

  protected ask(): Promise<InstanceList> {
    return ask(this.id, 'instances');
  }

  protected draw({ instances, warning }: InstanceList): void {
    if (warning) $('<p class="headroom-warning">').text(warning).appendTo(this.body);
    if (!instances.length) return this.note('It has no instances.');

    // In a large fleet, those that are not ready must be among those shown.
    const ordered = instances.toSorted((a, b) => Number(a.state === 'ready') - Number(b.state === 'ready'));
    const shown = instances.length > MAX_SHOWN ? ordered.slice(0, MAX_SHOWN) : instances;
    const heading = $('<tr>').append(['instance', 'state', 'CPU', 'age'].map((title) => $('<th>').text(title)));
    $('<table>').append(heading, shown.flatMap(rowsOf)).appendTo(this.body);
    if (shown.length < instances.length) this.note(`And ${instances.length - shown.length} more.`);
  }
}

function rowsOf({ id, state, cpu, ageSeconds, lastOutput }: InstanceList['instances'][number]): JQuery[] {
  const figure = (text: string): JQuery => $('<td class="headroom-figure">').text(text);
  const row = $('<tr>').append(
    $('<td>').text(id),
    figure(state).attr('data-state', state),
    figure(cpu == null ? '' : `${brief(cpu)} %`),
    figure(ageSeconds == null ? '' : durationText(Math.floor(ageSeconds))),
  );
  if (!lastOutput) return [row];
  const output = $('<td colspan="4">').append($('<samp>').text(lastOutput).attr('title', lastOutput));
  return [row, $('<tr class="headroom-output">').append(output)];
}
