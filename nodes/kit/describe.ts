/** What the editor and the manual are told about a node. */
import type { Field, Settings } from './settings';

/** A node's declaration without its functions, and how the node looks in the palette. */
export interface Description {
  type: string;
  settings: Settings;
  labelledBy?: string;
  /** Absent for a config node. */
  outputs?: string[];
  input?: string;
  category: string;
  /** The words by which a search finds the node, besides its name. */
  keywords: string;
  color: string;
  icon: string;
}

/** What the editor's code adds to a type's definition, beside its defaults. The build passes each on to `registerType`. */
export const DEFINITION_KEYS = [
  'paletteLabel',
  'label',
  'labelStyle',
  'inputLabels',
  'outputLabels',
  'align',
  'button',
  'onadd',
  'oneditprepare',
  'oneditsave',
  'oneditcancel',
  'oneditdelete',
  'onpaletteadd',
  'onpaletteremove',
] as const;

export type Definition = Partial<Record<(typeof DEFINITION_KEYS)[number], unknown>>;

export const NOT_RUNNING = 'Deploy first: this node is not running';

export function shortName(type: string): string {
  return type.replace('headroom-', '');
}

export function credentialTypes(settings: Settings): Record<string, { type: string }> {
  return Object.fromEntries(
    Object.entries(settings).flatMap(([key, field]) =>
      field.kind === 'credential' ? [[key, { type: field.visible ? 'text' : 'password' }]] : [],
    ),
  );
}

/** The settings as a Markdown table, for the reference. */
export function settingsTable(settings: Settings): string {
  const rows = Object.entries(settings).map(
    ([key, field]) => `| ${field.label} (\`${key}\`) | ${defaultOf(field)} | ${meaningOf(field)} |`,
  );
  return ['| Setting | Default | Meaning |', '|---|---|---|', ...rows].join('\n');
}

/** The settings as a property list, for the narrow help sidebar. */
export function settingsList(settings: Settings): string {
  return Object.values(settings)
    .map((field) => `- **${field.label}**: ${meaningOf(field)}`)
    .join('\n');
}

function defaultOf(field: Field): string {
  if (field.kind === 'flag') return String(field.default ?? false);
  const show = (value: unknown): string =>
    field.kind === 'number' ? `${String(value)} ${field.unit ?? ''}`.trim() : `\`${String(value)}\``;
  if (!('default' in field) || field.default === undefined) return field.required ? 'required' : '';
  const isChanged = 'initial' in field && field.initial !== undefined && field.initial !== field.default;
  return isChanged ? `${show(field.initial)} from the palette, otherwise ${show(field.default)}` : show(field.default);
}

function meaningOf(field: Field): string {
  const code = (value: string | boolean | number): string => (typeof value === 'number' ? `${value}` : `\`${value}\``);
  const notes = Object.entries(field.when ?? {}).map(
    ([key, values]) => `It applies if \`${key}\` is ${values.map(code).join(' or ')}.`,
  );
  if (field.unusedWith)
    notes.push(`It does not apply to a ${field.unusedWith.config} in the mode ${code(field.unusedWith.mode)}.`);
  if (field.kind === 'choice') notes.push(`It is one of ${Object.keys(field.choices).map(code).join(', ')}.`);
  if (field.kind === 'number') {
    const bounds = { 'at least': field.min, above: field.above, 'at most': field.max, below: field.below };
    const range = Object.entries(bounds).flatMap(([words, at]) => (at === undefined ? [] : [`${words} ${code(at)}`]));
    if (range.length) notes.push(`It must be ${range.join(' and ')}.`);
  }
  return [field.help, ...notes].join(' ');
}
