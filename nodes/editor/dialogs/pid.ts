/** The dialogs of the nine controllers show the setpoint and the gains that are in use. */
import { brief, parseNumber } from '../../../src/values';
import { extend } from '../extensions';
import type { Form } from '../form';
import { ask, nodesAnswering, perform } from '../runtime';

type Values = Record<string, number | undefined>;

/** Settings that a message replaces together. The running node answers a query of this name. */
interface Group {
  query: 'setpoint' | 'gains';
  names: string[];
  /** The note's text when the fields show the values in use, and its text before a list of those values. */
  filled: string;
  listed: string;
}

/** It has the group's values if all topics have the same ones, and otherwise `topics`. */
type InForce = Partial<Record<Group['query'], Values>> & {
  entered: Values;
  topics?: { topic: string; values: Values }[];
};

const SETPOINT: Group = {
  query: 'setpoint',
  names: ['setpoint'],
  filled: 'This setpoint came in a message, and is in use. Press Done to save it in the flow. ',
  listed: 'Messages have changed the setpoint',
};
const GAINS: Group = {
  query: 'gains',
  names: ['kp', 'ki', 'kd'],
  filled: 'These gains were tuned, and are in use. Press Done to save them in the flow. ',
  listed: 'These values of Kp, Ki and Kd are in use',
};
const MAX_LISTED_TOPICS = 12;

const UNITS: Record<string, Record<string, string>> = {
  seconds: { ki: 'per second', kd: 'seconds' },
  samples: { ki: 'per sample', kd: 'samples' },
};

function showUnits(form: Form): void {
  const units = UNITS[String(form.row('timeBase').input.val())] ?? {};
  for (const name of GAINS.names)
    form
      .row(name)
      .element.find('.headroom-unit')
      .text(units[name] ?? '');
}

function fill(form: Form, values: Values): void {
  for (const [name, value] of Object.entries(values))
    form
      .row(name)
      .input.val(Number(value!.toPrecision(6)))
      .trigger('change');
}

function listOf(topics: NonNullable<InForce['topics']>, names: string[]): string {
  const rows = topics.slice(0, MAX_LISTED_TOPICS).map(({ topic, values }) => {
    const shown = names.map((name) => (values[name] === undefined ? 'none' : brief(values[name]))).join(', ');
    return topic ? `${shown} for ${topic}` : shown;
  });
  return [...rows, ...(topics.length > rows.length ? [`${topics.length - rows.length} more topics`] : [])].join('; ');
}

async function showInForce(id: string, form: Form, { query, names, filled, listed }: Group): Promise<void> {
  if (!(await nodesAnswering(query)).some((node) => node.id === id)) return;
  const inForce = await ask<InForce | null>(id, query);
  if (!inForce) return;
  const { [query]: values, entered, topics = [{ topic: '', values: values! }] } = inForce;

  // A field is not overwritten if it holds a variable, or if the user has edited it since the deploy. An empty gain is 0.
  const shown = form.read();
  const isAsDeployed = names.every(
    (name) => entered[name] !== undefined && parseNumber(shown[name] || 0) === entered[name],
  );
  const fills = values && isAsDeployed;
  if (fills) fill(form, values);

  const note = $('<p class="form-tips">').text(fills ? filled : `${listed}: ${listOf(topics, names)}. `);
  const forget = async (): Promise<void> => {
    await perform(id, `forget-${query}`);
    if (fills) fill(form, entered);
    note.remove();
  };
  $('<button type="button" class="red-ui-button red-ui-button-small">')
    .text(`Go back to the entered ${query}`)
    .on('click', () => void forget().catch((error: Error) => note.text(error.message)))
    .appendTo(note);
  form.row(names.at(-1)!).element.after(note.css('margin-bottom', 12));
}

const PIDS = ['pid', 'pid-deadzone', 'pid-error-square', 'pid-incremental'];

for (const name of [...PIDS, 'onoff', 'onoff-deadzone', 'onoff-hysteresis', 'astar', 'hpa']) {
  extend(`headroom-${name}`, {
    open(node, form) {
      const isPid = PIDS.includes(name);
      // Without the runtime, the dialog shows what the flow holds.
      for (const group of isPid ? [SETPOINT, GAINS] : [SETPOINT])
        void showInForce(node.id, form, group).catch(() => {});
      if (!isPid) return;
      form.row('timeBase').input.on('change', () => showUnits(form));
      showUnits(form);
    },
  });
}
