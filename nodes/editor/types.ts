/** What the editor is told of a described node. */
import { shortName, type Definition } from '../kit/describe';
import type { Field } from '../kit/settings';
import { chooseConfigs } from './default-configs';
import { extensions } from './extensions';
import { Form, problemsOf } from './form';
import { addSearchWords, paletteLabelOf } from './palette';

export function definitionOf(name: string): Definition & { defaults: object } {
  const description = DESCRIPTIONS.find(({ type }) => type === name)!;
  const extension = extensions.get(name) ?? {};
  const { type, settings, outputs, input, labelledBy } = description;
  let form: Form | undefined;

  const property = (key: string, field: Field): object => {
    if (field.kind === 'config') return { value: '', type: field.type, required: !!field.required, label: field.label };
    // Node-RED shows the returned reason only if the validator declares both parameters.
    function validate(this: EditorNode, _value: unknown, _options: unknown): string | true {
      return problemsOf(settings, form?.node.id === this.id ? form.read() : this)[key] ?? true;
    }
    return { value: initialOf(field), validate };
  };
  const stored = Object.entries(settings).filter(([, field]) => field.kind !== 'credential');
  const root = (): JQuery => $(`.headroom-form[data-type="${type}"]`).last();
  const close = (): void => void (form = undefined);

  return {
    ...(outputs && { inputLabels: input, outputLabels: outputs }),
    defaults: { name: { value: '' }, ...Object.fromEntries(stored.map(([key, field]) => [key, property(key, field)])) },
    paletteLabel: () => paletteLabelOf(description),
    label(this: EditorNode): string {
      const detail = labelledBy && (this[labelledBy] as string | number | undefined);
      return this.name || extension.label?.(this) || (detail ? `${shortName(type)}: ${detail}` : shortName(type));
    },
    labelStyle(this: EditorNode): string {
      return this.name ? 'node_label_italic' : '';
    },
    onadd(this: EditorNode): void {
      chooseConfigs(this, settings);
    },
    oneditprepare(this: EditorNode): void {
      form = new Form(this, settings, root());
      extension.open?.(this, form, root());
    },
    oneditsave(this: EditorNode): void {
      if (form) extension.save?.(this, form, root());
      form?.save();
      close();
    },
    oneditcancel: close,
    oneditdelete: close,
    ...extension.definition,
    onpaletteadd(): void {
      addSearchWords(description);
      extension.definition?.onpaletteadd?.();
    },
  };
}

function initialOf(field: Field): unknown {
  if ('initial' in field && field.initial !== undefined) return field.initial;
  return ('default' in field ? field.default : undefined) ?? (field.kind === 'flag' ? false : '');
}
