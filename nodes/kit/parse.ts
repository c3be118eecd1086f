/** Turns what a flow or a form holds into checked values. The runtime and the editor both run this. */
import { describe, isRecord, LARGEST, parseNumber } from '../../src/values';
import type { Field, NumberField, Settings, TextField } from './settings';

export interface Parsed {
  /** A config setting holds its node's id. */
  values: Record<string, unknown>;
  /** Setting → what is wrong with it, as a sentence that begins with its label. */
  problems: Record<string, string>;
}

/** Node's timers allow up to 2³¹ ms. A longer timer would fire at once. */
const MAX_SECONDS = 2_000_000;

const BOUNDS = [
  ['min', 'at least', (value: number, bound: number) => value >= bound],
  ['max', 'at most', (value: number, bound: number) => value <= bound],
  ['above', 'above', (value: number, bound: number) => value > bound],
  ['below', 'below', (value: number, bound: number) => value < bound],
] as const;

export function isVariable(raw: unknown): raw is string {
  return typeof raw === 'string' && /^\$\{[^}]+\}$/.test(raw);
}

export function applies(field: Pick<Field, 'when'>, values: Record<string, unknown>): boolean {
  return Object.entries(field.when ?? {}).every(([key, allowed]) => allowed.some((value) => value === values[key]));
}

/** The mode of the config node with this id, if it is known. */
export type ModeOf = (configId: string) => unknown;

export function isUnused({ unusedWith }: Field, raw: Record<string, unknown>, modeOf?: ModeOf): boolean {
  return unusedWith !== undefined && modeOf?.(String(raw[unusedWith.config])) === unusedWith.mode;
}

export function parseSettings(settings: Settings, raw: Record<string, unknown>, modeOf?: ModeOf): Parsed {
  const { values, problems }: Parsed = { values: {}, problems: {} };
  for (const [key, field] of Object.entries(settings)) {
    try {
      const value = applies(field, values) ? parse(field, raw[key], settings, values) : fallback(field);
      values[key] = isUnused(field, raw, modeOf) ? checkUnused(field, value) : value;
    } catch (error) {
      problems[key] = `${field.label} ${(error as Error).message}`;
    }
  }
  return { values, problems };
}

/** What is wrong with each setting as a flow holds it. A `${VARIABLE}` and a credential have their values only at run time. */
export function problemsInFlow(settings: Settings, raw: Record<string, unknown>, modeOf?: ModeOf): Parsed['problems'] {
  const problems = Object.entries(parseSettings(settings, raw, modeOf).problems);
  return Object.fromEntries(problems.filter(([key]) => !isVariable(raw[key]) && settings[key].kind !== 'credential'));
}

function fallback(field: Field): unknown {
  switch (field.kind) {
    case 'list':
      return entries(field.default ?? '');
    case 'object':
      return {};
    case 'flag':
      return field.default ?? false;
    case 'text':
      return field.default ?? '';
    case 'credential':
      return '';
    case 'config':
      return undefined;
    default:
      return field.default;
  }
}

function checkUnused(field: Field, value: unknown): unknown {
  const problem = field.unusedWith?.problem;
  if (problem && JSON.stringify(value) !== JSON.stringify(fallback(field))) throw new Error(problem);
  return fallback(field);
}

function isEmpty(raw: unknown): boolean {
  if (typeof raw === 'string') return raw.trim() === '' || raw === '_ADD_';
  return raw == null || (Array.isArray(raw) && raw.length === 0);
}

function parse(field: Field, raw: unknown, settings: Settings, earlier: Record<string, unknown>): unknown {
  if (isVariable(raw)) throw new Error(`refers to ${raw}, which is not set`);
  if (isEmpty(raw)) {
    const value = fallback(field);
    const isRequired = field.required || (field.requiredWhen && applies({ when: field.requiredWhen }, earlier));
    if (isRequired && isEmpty(value)) throw new Error('is required');
    // A default can conflict with another setting, as max 10 does with min 20.
    return field.kind === 'number' && value !== undefined ? checkNumber(field, value, settings, earlier) : value;
  }
  switch (field.kind) {
    case 'number':
      return checkNumber(field, raw, settings, earlier);
    case 'list':
      return (Array.isArray(raw) ? raw : entries(textOf(raw))).map((entry) => checkText(field, entry));
    case 'object':
      return checkObject(raw);
    case 'choice':
      if (Object.hasOwn(field.choices, textOf(raw))) return textOf(raw);
      throw new Error(`must be one of ${Object.keys(field.choices).join(', ')}, but is ${describe(raw)}`);
    case 'flag':
      if (/^(true|false)$/i.test(textOf(raw))) return textOf(raw).toLowerCase() === 'true';
      throw new Error(`must be true or false, but is ${describe(raw)}`);
    case 'credential':
      return textOf(raw);
    default:
      return checkText(field, raw);
  }
}

function checkNumber(field: NumberField, raw: unknown, settings: Settings, earlier: Record<string, unknown>): number {
  const value = parseNumber(raw);
  if (value === undefined) throw new Error(`must be a number such as 1500 or 2.5, but is ${describe(raw)}`);
  if (field.integer && !Number.isInteger(value)) throw new Error(`must be a whole number, but is ${value}`);
  const limits = { min: -LARGEST, max: field.unit === 's' ? MAX_SECONDS : LARGEST, ...field };
  for (const [name, words, holds] of BOUNDS) {
    const declared = limits[name];
    const bound = typeof declared === 'string' ? earlier[declared] : declared;
    if (typeof bound !== 'number' || holds(value, bound)) continue;
    const named = typeof declared === 'string' ? `${settings[declared].label} (${bound})` : bound;
    throw new Error(`must be ${words} ${named}, but is ${value}`);
  }
  return value;
}

/** The text itself stays out of these errors: a URL or a command may hold a password. */
function checkText({ format }: TextField, raw: unknown): string {
  const value = textOf(raw).trim();
  if (format && !new RegExp(`^(?:${format.pattern})$`).test(value)) throw new Error(`must be ${format.name}`);
  return value;
}

function checkObject(raw: unknown): Record<string, unknown> {
  const problem = new Error('must be a JSON object, such as {"name": "value"}');
  let value = raw;
  try {
    if (typeof raw === 'string') value = JSON.parse(raw);
  } catch {
    throw problem;
  }
  if (!isRecord(value)) throw problem;
  return value;
}

function textOf(raw: unknown): string {
  if (typeof raw === 'string' || typeof raw === 'number' || typeof raw === 'boolean') return String(raw);
  throw new Error(`cannot be ${describe(raw)}`);
}

export function entries(text: string): string[] {
  return text
    .split(/[,\n]/)
    .map((entry) => entry.trim())
    .filter(Boolean);
}
