import { minValues, parseOrder, type ArimaMethod } from '../../src/forecast/arima/method';
import { MAX_SERIES_LENGTH } from '../../src/messages/series';
import { storeSetting } from '../kit/common';
import { flag, number, text, type Options } from '../kit/settings';
import { propertySetting } from './series';

/** Matches three whole numbers that are separated by commas or spaces, with or without brackets. */
const orderPattern = (outer: string, middle: string): string =>
  `[(\\[]?\\s*(${outer})[,\\s]+${middle}[,\\s]+(${outer})\\s*[)\\]]?`;

export const settings = {
  property: propertySetting,
  horizon: number({
    label: 'Horizon',
    help: 'How far ahead to forecast. For scaling, enter the boot time divided by the sampling interval.',
    unit: 'samples',
    default: 15,
    integer: true,
    min: 1,
    max: 5000,
  }),
  warmup: number({
    label: 'Warm-up',
    help: 'How many samples the node collects before its first forecast. Some orders and seasons need more.',
    unit: 'samples',
    default: 8,
    integer: true,
    min: 1,
  }),
  order: text({
    label: 'Order',
    help: 'With auto, the node chooses p, d and q for each sample. You can also enter them, as in 1,1,0.',
    default: 'auto',
    format: {
      pattern: `auto|${orderPattern('1?\\d|2[0-4]', '[0-2]')}`,
      name: 'auto, or p,d,q such as 1,1,0, with p and q up to 24 and d up to 2',
    },
  }),
  season: number({
    label: 'Season',
    help: 'The length of a repeating cycle. Enter 24 for hourly samples with a daily pattern.',
    unit: 'samples',
    placeholder: 'none',
    integer: true,
    min: 0,
    max: 1500,
  }),
  seasonalOrder: text({
    label: 'Seasonal order',
    help: 'The seasonal orders P, D and Q. They are used only if you set a season.',
    default: '0,1,1',
    format: { pattern: orderPattern('[0-2]', '[01]'), name: 'P,D,Q such as 0,1,1, with P and Q up to 2 and D up to 1' },
    advanced: true,
  }),
  drift: flag({
    label: 'Drift',
    help: 'Add a straight trend to an order that you have entered with one difference. The automatic order decides this by itself.',
    advanced: true,
  }),
  history: number({
    label: 'History limit',
    help: 'How many recent values of each series are fitted.',
    unit: 'samples',
    default: 1000,
    integer: true,
    min: 2,
    max: MAX_SERIES_LENGTH,
    advanced: true,
  }),
  interval: number({
    label: 'Interval',
    help: 'The time between samples. It is used for the timestamp of the forecast.',
    unit: 's',
    placeholder: 'learned from samples',
    above: 0,
    advanced: true,
  }),
  store: storeSetting,
};

export function methodOf(options: Options<typeof settings>): ArimaMethod {
  const { horizon, drift, history, season: period = 0 } = options;
  const seasonal = parseOrder(options.seasonalOrder);
  const season = seasonal && period > 1 && seasonal.p + seasonal.d + seasonal.q ? { ...seasonal, period } : undefined;
  const method = { horizon, drift, season, order: parseOrder(options.order) };
  const needed = minValues(method);
  if (history < needed) throw new Error(`History limit must be at least ${needed} for this order and season`);
  return method;
}
