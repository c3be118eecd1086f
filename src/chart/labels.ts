/** Tells runs apart by what differs between them. */

/** The settings under which a run was made: what each is called, and its value with its unit. */
export type Setup = Record<string, string>;

export interface Labelled {
  name: string;
  setup: Setup;
  /** Describes what was played, if that is known. */
  load: string;
}

const SEPARATOR = ' · ';
/** More settings than this make a label too long to read. */
const MAX_DIFFERENCES = 3;

/**
 * A label for each run, no two alike: its name, then the settings that are not the same in all runs. Where that is not
 * enough the load follows, and then a number, as in "HPA · Boot time 60 s, #2".
 */
export function labelsOf(runs: Labelled[]): string[] {
  const varied = variedSettings(runs);
  const settings = runs.map(({ setup }) => varied.filter((key) => key in setup).map((key) => `${key} ${setup[key]}`));
  const bySettings = runs.map(({ name }, index) => joinLabel(name, settings[index]));

  const loads = new Map(bySettings.map((label) => [label, new Set<string>()]));
  runs.forEach(({ load }, index) => loads.get(bySettings[index])!.add(load));

  const taken = new Set<string>();
  return runs.map(({ name, load }, index) => {
    const details = load && loads.get(bySettings[index])!.size > 1 ? [...settings[index], load] : settings[index];
    let label = joinLabel(name, details);
    for (let repeat = 2; taken.has(label); repeat++) label = joinLabel(name, [...details, `#${repeat}`]);
    taken.add(label);
    return label;
  });
}

/** A label's two parts: the run's name, and what sets it apart, which may be empty. */
export function splitLabel(label: string): { name: string; variant: string } {
  const [name, ...rest] = label.split(SEPARATOR);
  return { name, variant: rest.join(SEPARATOR) };
}

function joinLabel(name: string, details: string[]): string {
  return details.length ? name + SEPARATOR + details.join(', ') : name;
}

function variedSettings(runs: Labelled[]): string[] {
  const first = new Map<string, string>();
  const varied = new Set<string>();
  for (const setup of new Set(runs.map((run) => run.setup))) {
    for (const [key, value] of Object.entries(setup)) {
      if (!first.has(key)) first.set(key, value);
      else if (first.get(key) !== value) varied.add(key);
    }
  }
  // Those that were changed last are the ones being tried now.
  return [...varied].slice(-MAX_DIFFERENCES);
}
