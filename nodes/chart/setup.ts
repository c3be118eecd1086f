/** The settings under which a run is made: those of the pack's nodes on one tab, and of the config nodes that they use. */
import { createHash } from 'node:crypto';
import type { Setup } from '../../src/chart/labels';
import { fileNameOf } from '../../src/lab/trace/upload';
import type { Host } from '../kit/define';
import { shortName } from '../kit/describe';
import { parseSettings } from '../kit/parse';
import type { Red } from '../kit/red';
import { registeredSettings } from '../kit/register';
import type { Field } from '../kit/settings';

type Config = Parameters<Parameters<Red['nodes']['eachNode']>[0]>[0];

/** Plain words and lists of numbers are shown. Other text, such as a URL or a command, may hold a secret or be long, and is shown as a digest. */
const PLAIN_WORDS = /^(?!\/)[\p{L}\d_ .,%/()-]{1,30}$/u;
const NUMBER_LIST = /^(?=.{1,80}$)-?[\d.]+(, ?-?[\d.]+)+$/;

/** Inside a subflow it is empty, since the deployed flows do not hold an instance's nodes. */
export function readSetup({ red, id }: Pick<Host, 'red' | 'id'>): Setup {
  const entries = configsBeside(red, id).flatMap((config) => {
    const settings = registeredSettings.get(config.type)!;
    const { values, problems } = parseSettings(settings, config);
    const owner = typeof config.name === 'string' && config.name ? config.name : shortName(config.type);
    return Object.entries(settings)
      .filter(([, { kind }]) => kind !== 'config' && kind !== 'credential')
      .map(([key, field]) => {
        const value = key in problems ? config[key] : values[key];
        const isTraceFile = config.type === 'headroom-load' && key === 'file' && typeof value === 'string' && value;
        return { owner, field, shown: isTraceFile ? fileNameOf(value) : showValue(field, value) };
      });
  });

  const setup: Setup = {};
  for (const { owner, field, shown } of entries) {
    const isShared = entries.some((other) => other.field.label === field.label && other.owner !== owner);
    const name = isShared ? `${owner}: ${field.label}` : field.label;
    // Nodes of one name share an entry.
    setup[name] = name in setup && setup[name] !== shown ? `${setup[name]} and ${shown}` : shown;
  }
  return setup;
}

/** In the order of their ids, which moving or regrouping nodes does not change. */
function configsBeside(red: Red, id: string): Config[] {
  const ours = new Map<string, Config>();
  red.nodes.eachNode((config) => void (registeredSettings.has(config.type) && ours.set(config.id, config)));

  const tab = ours.get(id)?.z;
  const onTab = [...ours.values()].filter(
    ({ z, wires, d: disabled, type }) => tab && z === tab && wires && !disabled && type !== 'headroom-chart',
  );
  const used = onTab.flatMap((config) => Object.values(config).flatMap((value) => ours.get(value as string) ?? []));
  return [...new Set([...onTab, ...used])].sort((a, b) => a.id.localeCompare(b.id));
}

function showValue(field: Field, value: unknown): string {
  if (typeof value === 'boolean') return value ? 'on' : 'off';
  if (typeof value === 'number') return `${value} ${(field.kind === 'number' && field.unit) || ''}`.trim();

  const text = Array.isArray(value) ? value.join(', ') : typeof value === 'string' ? value : JSON.stringify(value);
  if (!text || text === '{}') return 'not set';
  if (PLAIN_WORDS.test(text) || NUMBER_LIST.test(text)) return text;
  return `(${createHash('sha256').update(text).digest('hex').slice(0, 4)})`;
}
