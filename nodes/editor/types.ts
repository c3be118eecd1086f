/** Registers a described node with the editor. */
import { credentialTypes, shortName, type Description } from '../kit/describe';
import type { Field } from '../kit/settings';
import { Form, problemsOf } from './form';

export function registerType(description: Description, extras: object): void {
  const { type, settings, outputs, input, labelledBy } = description;
  let form: Form | undefined;

  const property = (key: string, field: Field): object => {
    if (field.kind === 'config') return { value: '', type: field.type, required: !!field.required, label: field.label };
    // Node-RED shows the returned reason only if the validator declares both parameters.
    // eslint-disable-next-line @typescript-eslint/no-unused-vars
    function validate(this: EditorNode, _value: unknown, _options: unknown): string | true {
      return problemsOf(settings, form?.node.id === this.id ? form.read() : this)[key] ?? true;
    }
    return {
      value: ('default' in field ? field.default : undefined) ?? (field.kind === 'flag' ? false : ''),
      validate,
    };
  };
  const stored = Object.entries(settings).filter(([, field]) => field.kind !== 'credential');
  const credentials = credentialTypes(settings);
  const close = (): void => void (form = undefined);

  RED.nodes.registerType(type, {
    ...(outputs
      ? {
          category: `headroom_${description.category}`,
          color: description.color,
          icon: description.icon,
          inputs: input ? 1 : 0,
          inputLabels: input,
          outputs: outputs.length,
          outputLabels: outputs,
        }
      : { category: 'config' }),
    ...(Object.keys(credentials).length ? { credentials } : {}),
    defaults: { name: { value: '' }, ...Object.fromEntries(stored.map(([key, field]) => [key, property(key, field)])) },
    paletteLabel: shortName(type),
    label(this: EditorNode): string {
      const detail = labelledBy && (this[labelledBy] as string | number | undefined);
      return this.name || (detail ? `${shortName(type)}: ${detail}` : shortName(type));
    },
    labelStyle(this: EditorNode): string {
      return this.name ? 'node_label_italic' : '';
    },
    oneditprepare(this: EditorNode): void {
      form = new Form(this, settings, $(`.headroom-form[data-type="${type}"]`).last());
    },
    oneditsave(): void {
      form?.save();
      close();
    },
    oneditcancel: close,
    oneditdelete: close,
    ...extras,
  });
}
