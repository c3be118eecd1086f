import { canWork, type PidForm as Terms, type TuningMethod, type TunedPlant } from '../../../src/control/tuning/rules';
import { extend } from '../extensions';

/** Hides the options that `works` rejects. If the selected option is hidden, it selects the first visible option. */
function offer(select: JQuery, works: (value: string) => boolean): void {
  const options = select.find('option').toArray();
  // A ${VARIABLE} has its value only at run time.
  for (const option of options) option.hidden = option.disabled = !option.value.startsWith('$') && !works(option.value);
  if (options.some(({ selected, hidden }) => selected && !hidden)) return;
  select.val(options.find(({ hidden }) => !hidden)!.value).trigger('change');
}

extend('headroom-tuner', {
  open(_node, form) {
    const [plant, method, terms] = ['plant', 'method', 'form'].map((key) => form.row(key).input);
    const narrow = (): void => {
      offer(method, (value) => canWork(plant.val() as TunedPlant, value as TuningMethod, 'pid'));
      offer(terms, (value) => canWork(plant.val() as TunedPlant, method.val() as TuningMethod, value as Terms));
    };
    plant.add(method).on('change', narrow);
    narrow();
  },
});
