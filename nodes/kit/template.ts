/** The markup of a node's edit dialog. `editor/form.ts` fills it in and validates it. */
import type { Description } from './describe';
import { text, type Field } from './settings';

export function template({ type, settings, outputs }: Description): string {
  const prefix = outputs ? 'node-input' : 'node-config-input';
  const rows = (advanced: boolean): string[] =>
    Object.entries(settings)
      .filter(([, field]) => !!field.advanced === advanced)
      .map(([key, field]) => row(key, `${prefix}-${key}`, field));
  return [
    `<div class="headroom-form" data-type="${type}">`,
    row('name', `${prefix}-name`, text({ label: 'Name', help: '' })),
    ...rows(false),
    '<details><summary>More settings</summary>',
    ...rows(true),
    '</details></div>',
  ].join('\n');
}

function row(key: string, id: string, field: Field): string {
  const label = `<label for="${id}">${escape(field.label)}</label>`;
  return `<div class="form-row" data-setting="${key}">${label}${control(id, field)}<p class="headroom-problem"></p></div>`;
}

function control(id: string, field: Field): string {
  const hint = ('placeholder' in field ? field.placeholder : undefined) ?? ('default' in field ? field.default : '');
  const common = `id="${id}" placeholder="${escape(String(hint))}"`;
  switch (field.kind) {
    case 'flag':
      return `<input type="checkbox" id="${id}">`;
    case 'choice': {
      const options = Object.entries(field.choices).map(
        ([value, shown]) => `<option value="${value}">${escape(shown)}</option>`,
      );
      return `<select id="${id}">${options.join('')}</select>`;
    }
    case 'number':
      return `<input type="text" class="headroom-number" ${common}><span class="headroom-unit">${escape(field.unit ?? '')}</span>`;
    case 'credential':
      return `<input type="${field.visible ? 'text' : 'password'}" ${common}>`;
    default:
      return field.kind === 'object' || ('multiline' in field && field.multiline)
        ? `<textarea rows="3" ${common}></textarea>`
        : `<input type="text" ${common}>`;
  }
}

function escape(text: string): string {
  return text.replace(/[&<>"]/g, (character) => `&#${character.charCodeAt(0)};`);
}
