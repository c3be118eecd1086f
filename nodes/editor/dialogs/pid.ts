import { parseNumber } from '../../../src/values';
import { extend } from '../extensions';
import type { Form } from '../form';
import { ask, nodesAnswering, perform } from '../runtime';

const NAMES = ['kp', 'ki', 'kd'] as const;
type Gains = Record<(typeof NAMES)[number], number>;

const UNITS: Record<string, Partial<Record<keyof Gains, string>>> = {
  seconds: { ki: 'per second', kd: 'seconds' },
  samples: { ki: 'per sample', kd: 'samples' },
};

function showUnits(form: Form): void {
  const units = UNITS[String(form.row('timeBase').input.val())] ?? {};
  for (const name of NAMES)
    form
      .row(name)
      .element.find('.headroom-unit')
      .text(units[name] ?? '');
}

function fill(form: Form, gains: Gains): void {
  for (const name of NAMES)
    form
      .row(name)
      .input.val(Number(gains[name].toPrecision(6)))
      .trigger('change');
}

/** Shows the gains that the running node was sent, unless the user has typed others since the deploy. */
async function showTuned(id: string, form: Form): Promise<void> {
  if (!(await nodesAnswering('gains')).some((node) => node.id === id)) return;
  const tuned = await ask<{ gains: Gains; entered: Gains } | null>(id, 'gains');
  const shown = form.read();
  if (!tuned || NAMES.some((name) => (parseNumber(shown[name]) ?? 0) !== tuned.entered[name])) return;
  fill(form, tuned.gains);

  const note = $('<p class="form-tips">').text(
    'These gains were tuned, and are in force. Done writes them into the flow. ',
  );
  const forget = async (): Promise<void> => {
    await perform(id, 'forget-gains');
    fill(form, tuned.entered);
    note.remove();
  };
  $('<button type="button" class="red-ui-button red-ui-button-small">')
    .text('Go back to the entered gains')
    .on('click', () => void forget().catch((error: Error) => note.text(error.message)))
    .appendTo(note);
  form.row('kd').element.after(note.css('margin-bottom', 12));
}

for (const name of ['pid', 'pid-deadzone', 'pid-error-square', 'pid-incremental']) {
  extend(`headroom-${name}`, {
    open(node, form) {
      form.row('timeBase').input.on('change', () => showUnits(form));
      showUnits(form);
      // Without the runtime, the dialog shows what the flow holds.
      void showTuned(node.id, form).catch(() => {});
    },
  });
}
