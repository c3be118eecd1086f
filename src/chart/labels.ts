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
/** A label names this many of the settings that were changed last. More would make it too long to read. */
const RECENT_SETTINGS = 3;

/**
 * A label for each run, and no two are the same. A label is the run's name and the settings that were changed. If that
 * is not enough, the load follows, and then a number, as in "HPA · Boot time 60 s, #2".
 */
export function labelsOf(runs: Labelled[]): string[] {
  const settings = namedSettings(runs);
  const bySettings = runs.map(({ name }, index) => joinLabel(name, settings[index]));

  const loads = new Map(bySettings.map((label) => [label, new Set<string>()]));
  runs.forEach(({ load }, index) => loads.get(bySettings[index])!.add(load));

  const taken = new Set<string>();
  return runs.map(({ name, load }, index) => {
    const rivals = [...loads.get(bySettings[index])!].filter((other) => other !== load);
    const details = load && rivals.length ? [...settings[index], loadText(load, rivals)] : settings[index];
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

export function joinLabel(name: string, details: string[]): string {
  return details.length ? name + SEPARATOR + details.join(', ') : name;
}

/** A load is described like a label. Its name, such as a file's, is enough unless another load has the same name. */
function loadText(load: string, rivals: string[]): string {
  const { name } = splitLabel(load);
  return rivals.some((other) => splitLabel(other).name === name) ? load : name;
}

/** For each run: the settings that were changed just before it, and those that were changed last of all. */
function namedSettings(runs: Labelled[]): string[][] {
  const latestValues = new Map<string, string>();
  /** In the order of their latest changes. */
  const varied = new Set<string>();
  let changed: string[] = [];
  const changesBefore = runs.map(({ setup }, index) => {
    if (setup === runs[index - 1]?.setup) return changed;
    changed = Object.keys(setup).filter((key) => (latestValues.get(key) ?? setup[key]) !== setup[key]);
    for (const key of changed) varied.delete(key);
    for (const key of changed) varied.add(key);
    for (const [key, value] of Object.entries(setup)) latestValues.set(key, value);
    return changed;
  });
  const recent = [...varied].slice(-RECENT_SETTINGS);
  return runs.map(({ setup }, index) =>
    [...varied]
      .filter((key) => key in setup && (recent.includes(key) || changesBefore[index].includes(key)))
      .map((key) => `${key} ${setup[key]}`),
  );
}
