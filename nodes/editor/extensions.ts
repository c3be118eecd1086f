/** What a node does in the editor beyond its declaration. Each file in `dialogs/` extends one or more types. */
import type { Definition } from '../kit/describe';
import type { Form } from './form';

export interface Extension {
  /** The dialog has opened, with its form filled in. */
  open?(node: EditorNode, form: Form, root: JQuery): void;
  /** Done was pressed. The form is read after this. */
  save?(node: EditorNode, form: Form, root: JQuery): void;
  /** The label of a node without a name. `undefined` leaves the usual one. */
  label?(node: EditorNode): string | undefined;
  /** Further properties for `RED.nodes.registerType`. */
  definition?: Definition & { onpaletteadd?: () => void };
}

export const extensions = new Map<string, Extension>();

export function extend(type: string, extension: Extension): void {
  extensions.set(type, extension);
}
