/** A node's edit dialog, built from its settings: only the fields that apply, each with its unit and its problem. */
import { isRecord } from '../../src/values';
import { applies, entries, isUnused, isVariable, parseSettings, problemsInFlow, type ModeOf } from '../kit/parse';
import type { Field, Settings } from '../kit/settings';

interface Row {
  key: string;
  field: Field;
  element: JQuery;
  input: JQuery;
}

const modeOf: ModeOf = (id) => RED.nodes.node(id)?.mode;

export function problemsOf(settings: Settings, raw: Record<string, unknown>): Record<string, string> {
  return problemsInFlow(settings, raw, modeOf);
}

export class Form {
  private readonly rows: Row[];
  private readonly more: JQuery;

  constructor(
    readonly node: EditorNode,
    private readonly settings: Settings,
    root: JQuery,
  ) {
    this.more = root.find('details');
    this.rows = Object.entries(settings).map(([key, field]) => {
      const element = root.find(`[data-setting="${key}"]`);
      return { key, field, element, input: element.find('input, select, textarea').first() };
    });
    for (const row of this.rows) {
      this.fill(row);
      RED.popover.tooltip(row.element.children('label'), row.field.help.replaceAll('`', ''));
    }
    root.on('input change', () => this.refresh());
    this.refresh();
    if (this.more.find('.headroom-problem:not(:empty)').length) this.more.prop('open', true);
  }

  /** The settings as the dialog holds them now. */
  read(): Record<string, unknown> {
    return Object.fromEntries(
      this.rows.map(({ key, field, input }) => [key, field.kind === 'flag' ? input.is(':checked') : input.val()]),
    );
  }

  /** A setting's row and its input. After changing the input, trigger `change` on it. */
  row(key: string): Pick<Row, 'element' | 'input'> {
    return this.rows.find((row) => row.key === key)!;
  }

  /** Stores the values that are not plain text, and keeps Node-RED from changing values that the user did not edit. */
  save(): void {
    for (const { key, field, input } of this.rows) {
      if (field.kind === 'config' || field.kind === 'credential') continue;
      const value = field.kind === 'flag' ? input.is(':checked') : String(input.val());
      if (value !== shown(field, this.node[key])) this.node[key] = stored(field, value);
      // Node-RED reads back every input that it finds by id, as text.
      input.removeAttr('id');
    }
  }

  private fill({ key, field, input }: Row): void {
    if (field.kind === 'config' || field.kind === 'credential') return;
    const value = shown(field, this.node[key]);
    if (typeof value === 'boolean') return void input.prop('checked', value);
    if (field.kind === 'choice' && !Object.hasOwn(field.choices, value)) input.append(new Option(value, value));
    input.val(value);
  }

  private refresh(): void {
    const raw = this.read();
    const { values } = parseSettings(this.settings, raw);
    const problems = problemsOf(this.settings, raw);
    const undecided = ({ when = {} }: Field): boolean => Object.keys(when).some((key) => isVariable(raw[key]));
    // A refused value stays in view, so that it can be removed. So does the field that is being edited.
    const isHidden = ({ key, field, input }: Row): boolean =>
      isUnused(field, raw, modeOf) && !(key in problems) && !input.is(':focus');
    const visible = this.rows.filter((row) => (applies(row.field, values) || undecided(row.field)) && !isHidden(row));
    for (const row of this.rows) {
      row.element.toggle(visible.includes(row));
      row.input.toggleClass('input-error', row.key in problems);
      row.element.find('.headroom-problem').text(problems[row.key] ?? '');
    }
    this.more.toggle(visible.some((row) => row.field.advanced));
  }
}

/** How a stored value, or the default in its absence, appears in its input. */
function shown(field: Field, value: unknown): string | boolean {
  const held = value ?? ('default' in field ? field.default : undefined);
  if (field.kind === 'flag') return held === true || held === 'true';
  if (field.kind === 'choice' && held === '') return field.default;
  if (Array.isArray(held)) return held.join(field.kind === 'list' && field.multiline ? '\n' : ', ');
  return isRecord(held) ? JSON.stringify(held, null, 2) : `${(held as string | number | undefined) ?? ''}`;
}

function stored(field: Field, value: string | boolean): unknown {
  return field.kind === 'list' && typeof value === 'string' && !isVariable(value) ? entries(value) : value;
}
