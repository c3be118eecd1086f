/**
 * How a node declares its settings. A declaration is plain data. The runtime's validation and typed options,
 * the editor's form, and the tables in the help and the reference are all made from it.
 */

interface Common {
  label: string;
  /** A sentence for the form's tooltip and the reference table. */
  help: string;
  /** Applies only while each named setting, declared earlier, has one of these values. Otherwise it takes its default. */
  when?: Record<string, readonly (string | boolean)[]>;
  /** Is shown in the form's folded "More settings" section. */
  advanced?: boolean;
  /** May not be left empty. */
  required?: boolean;
  /** May not be left empty while each named setting has one of these values. */
  requiredWhen?: Common['when'];
  /**
   * Does not apply while the config node in the setting `config` has this `mode`. With a `problem`, which follows the
   * label, a value other than the default is refused.
   */
  unusedWith?: { config: string; mode: string; problem?: string };
}

export interface NumberField extends Common {
  default?: number;
  /** What a node starts with when it is dragged in, where that is not the default. */
  initial?: number;
  unit?: string;
  integer?: boolean;
  /** Each bound is a number, or the name of an earlier setting. */
  min?: number | string;
  max?: number | string;
  above?: number | string;
  below?: number | string;
  /** What an empty field stands for. */
  placeholder?: string;
}

export interface TextField extends Common {
  default?: string;
  placeholder?: string;
  multiline?: boolean;
  /** A regular expression that the whole text (each entry, in a list) must match, and what to call such a text. */
  format?: { pattern: string; name: string };
}

export interface ChoiceField<Value extends string = string> extends Common {
  /** Value → what the form shows. */
  choices: Record<Value, string>;
  default: NoInfer<Value>;
  /** What a node starts with when it is dragged in, where released flows without the setting must keep the default. */
  initial?: NoInfer<Value>;
}

export interface FlagField extends Common {
  default?: boolean;
}

/** Kept in Node-RED's credential store, never in the flow. */
export interface CredentialField extends Common {
  /** Shown in the form as typed, like a user name. */
  visible?: boolean;
}

export type Field =
  | ({ kind: 'number' } & NumberField)
  | ({ kind: 'text' | 'list' | 'object' } & TextField)
  | ({ kind: 'choice' } & ChoiceField)
  | ({ kind: 'flag' } & FlagField)
  | ({ kind: 'credential' } & CredentialField)
  | ({ kind: 'config'; type: string } & Common);

/** A field that yields a `Value`. The marker property exists in the type only. */
export type Setting<Value> = Field & { readonly yields?: [Value] };
export type Settings = Record<string, Setting<unknown>>;
export type Options<S> = { [Key in keyof S]: S[Key] extends Setting<infer Value> ? Value : never };

export function number(field: NumberField & ({ default: number } | { required: true })): Setting<number>;
export function number(field: NumberField): Setting<number | undefined>;
export function number(field: NumberField): Setting<number | undefined> {
  return { kind: 'number', ...field };
}

export function text(field: TextField): Setting<string> {
  return { kind: 'text', ...field };
}

/** An array in the flow's JSON, or text with commas or line breaks between the entries. */
export function list(field: TextField): Setting<string[]> {
  return { kind: 'list', ...field };
}

/** A JSON object, or the same as JSON text. */
export function object(field: TextField): Setting<Record<string, unknown>> {
  return { kind: 'object', ...field };
}

export function choice<Value extends string>(field: ChoiceField<Value>): Setting<Value> {
  return { kind: 'choice', ...field };
}

export function flag(field: FlagField): Setting<boolean> {
  return { kind: 'flag', ...field };
}

export function credential(field: CredentialField): Setting<string> {
  return { kind: 'credential', ...field };
}

/** One of our config nodes, or a core one such as `tls-config`. */
export interface ConfigType<Service> {
  readonly type: string;
  readonly serves?: [Service];
}

/** Yields the service of one of our config nodes, or a core config node itself. */
export function config<Service>(of: ConfigType<Service>, field: Common & { required: true }): Setting<Service>;
export function config<Service>(of: ConfigType<Service>, field: Common): Setting<Service | undefined>;
export function config<Service>(of: ConfigType<Service>, field: Common): Setting<Service | undefined> {
  return { kind: 'config', type: of.type, ...field };
}

/** The same settings, applying only `when`. */
export function only<S extends Settings>(when: NonNullable<Common['when']>, settings: S): S {
  const entries = Object.entries(settings).map(([key, field]) => [key, { ...field, when: { ...when, ...field.when } }]);
  return Object.fromEntries(entries) as S;
}
