/** In the load node's dialog, the user picks or drops a file, chooses its columns and series, and sees what will be played. */
import { checkSize } from '../../../src/lab/trace/limits';
import type { Preview } from '../../../src/lab/trace/preview-types';
import { reasonOf } from '../../../src/values';
import type { Form } from '../form';
import { request } from '../runtime';
import { drawPreview, drawProblem } from './preview';
import './trace.css';

/** The settings that say how a file is read. They are reset to these values when another file is picked. */
const FORMAT = { timeColumn: '', column: '', series: '', decimal: 'auto', dateOrder: 'auto', timeUnit: 'auto' };
const PREVIEWED = ['profile', 'file', 'step', 'peak', 'speed', ...Object.keys(FORMAT)];

export class TracePicker {
  private readonly panel = $('<div class="headroom-trace-preview">');
  /** The settings of the latest preview that was asked for. An answer to any other is dropped. */
  private asked = '';

  constructor(private readonly form: Form) {}

  mount(root: JQuery): void {
    const chooser = $<HTMLInputElement>('<input type="file" accept=".csv,.tsv,.txt,.jtl">').hide();
    chooser.on('change', () => void this.take(chooser[0].files?.[0]));
    const button = $('<button type="button" class="red-ui-button">').text('Pick a CSV file…');
    button.on('click', () => chooser.val('').trigger('click'));
    const zone = $('<div class="headroom-trace-drop">').append(
      button,
      ' or drop one here, to play your own trace',
      chooser,
    );

    this.form.row('profile').element.after(zone);
    this.form.row('file').element.after(this.panel);
    // Node-RED would take a dropped file for a flow to import.
    root.on('dragenter dragover dragleave drop', (event) => {
      const { dataTransfer } = event.originalEvent as DragEvent;
      if (!dataTransfer?.types.includes('Files')) return;
      event.preventDefault();
      event.stopPropagation();
      zone.toggleClass('headroom-trace-over', event.type === 'dragover');
      if (event.type === 'drop') void this.take(dataTransfer.files[0]);
    });
    root.on('change', () => void this.refresh());
    void this.refresh();
  }

  private async take(file: File | undefined): Promise<void> {
    if (!file) return;
    this.set('profile', 'trace');
    try {
      checkSize(file.size);
      this.panel.text('Uploading…');
      const path = await request<string>(`traces/upload/${encodeURIComponent(file.name)}`, file);
      for (const [key, value] of Object.entries(FORMAT)) this.form.row(key).input.val(value);
      this.asked = '';
      this.set('file', path);
    } catch (error) {
      this.panel.empty().append(drawProblem(reasonOf(error)));
    }
  }

  private async refresh(): Promise<void> {
    const all = this.form.read();
    const settings = Object.fromEntries(PREVIEWED.map((key) => [key, all[key]]));
    const asked = JSON.stringify(settings);
    if (asked === this.asked) return;
    this.asked = asked;
    if (settings.profile !== 'trace' || !settings.file) return void this.panel.empty();

    if (this.panel.is(':empty')) this.panel.text('Reading…');
    const preview = await request<Preview>('traces/preview', settings).catch((error): Preview => ({
      columns: [],
      series: [],
      problem: reasonOf(error),
    }));
    if (asked !== this.asked) return;
    this.panel.empty().append(drawPreview(preview, settings, (key, value) => this.set(key, value)));
  }

  private set(key: string, value: string): void {
    this.form.row(key).input.val(value).trigger('change');
  }
}
