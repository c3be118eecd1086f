/** From CSV text or an array to a load. */
import { describe, LARGEST } from '../../values';
import { peakOf, type Load } from '../load/profiles';
import { isClockTime, readMoments, type DateOrder } from './dates';
import { findDecimalMark, isNumber, readNumbers, type DecimalMark } from './numbers';
import { arrayRows, csvRows, findDelimiter } from './rows';
import { TableReader, type Table } from './table';

const SECONDS_IN = { milliseconds: 0.001, seconds: 1, minutes: 60, hours: 3600, days: 86_400 };
export type TimeUnit = keyof typeof SECONDS_IN;

const UNIT_HEADINGS: [TimeUnit, RegExp][] = [
  ['milliseconds', /(^|[^a-z])(ms|millis\w*)\)?$/i],
  ['seconds', /(^|[^a-z])(s|secs?|seconds?)\)?$/i],
  ['minutes', /(^|[^a-z])(mins?|minutes?)\)?$/i],
  ['hours', /(^|[^a-z])(h|hours?)\)?$/i],
  ['days', /(^|[^a-z])days?\)?$/i],
];

/** Whatever is left out is worked out from the trace. */
export interface TraceOptions {
  column?: string;
  decimal?: DecimalMark;
  dateOrder?: DateOrder;
  timeUnit?: TimeUnit;
  /** Seconds between values that have no times. */
  step: number;
  /** The level to which the highest value is scaled. */
  peak?: number;
  /** Seconds of the trace in each second of the run. */
  speed: number;
}

export function parseTrace(source: string | unknown[], options: TraceOptions): Load {
  const reader = new TableReader(typeof source === 'string' ? 'line' : 'entry', options.column ?? '');
  let delimiter = ',';
  if (typeof source === 'string') {
    if (source.includes('\0')) throw new Error('it is not UTF-8 text. Save it as "CSV UTF-8"');
    const text = source.replace(/\r\n?/g, '\n');
    delimiter = findDelimiter(text, options.decimal);
    csvRows(text, delimiter, (row) => reader.add(row));
  } else {
    arrayRows(source, (row) => reader.add(row));
  }
  const { times, values } = reader.finish();

  const mark = options.decimal ?? findDecimalMark(times ? [values, times] : [values], delimiter);
  const levels = readNumbers(values, mark);
  const wrong = levels.findIndex((level) => level < 0 || level > LARGEST);
  if (wrong >= 0) throw new Error(`${values.place(wrong)}: a load is from 0 to 10¹², but this is ${levels[wrong]}`);

  const seconds = times ? readTimes(times, mark, options) : levels.map((_, row) => row * options.step);
  const rows = times ? chronological(times, seconds, levels) : [...levels.keys()];
  const start = seconds[rows[0]];
  const span = seconds[rows[rows.length - 1]] - start;
  // The last value holds as long as the one before it did.
  const tail = rows.length > 1 ? start + span - seconds[rows[rows.length - 2]] : options.step;
  const load = {
    times: Float64Array.from(rows, (row) => (seconds[row] - start) / options.speed),
    levels: Float64Array.from(rows, (row) => levels[row]),
    seconds: (span + tail) / options.speed,
  };
  const { peak } = options;
  const highest = peakOf(load);
  if (peak && highest) load.levels = load.levels.map((level) => (level / highest) * peak);
  return load;
}

type Times = NonNullable<Table['times']>;

function readTimes(times: Times, mark: DecimalMark, { dateOrder, timeUnit }: TraceOptions): Float64Array {
  if (!isNumber(times.cells[0])) return readMoments(times, dateOrder);
  const numbers = readNumbers(times, mark);
  const unit = timeUnit ?? UNIT_HEADINGS.find(([, heading]) => heading.test(times.heading))?.[0];
  const scale = unit ? SECONDS_IN[unit] : scaleBySize(times, numbers);
  return numbers.map((time) => time * scale);
}

/** Numbers are seconds, unless only milli-, micro- or nanoseconds since 1970 can be so large. */
function scaleBySize(times: Times, numbers: Float64Array): number {
  const [first] = numbers;
  const found = `${times.place(0)}: ${describe(times.cells[0])}`;
  if (first > 30_000 && first < 60_000 && Math.abs(numbers[1] - first) <= 1) {
    throw new Error(`${found} may be seconds or a spreadsheet's count of days. Set the Time unit`);
  }
  if (/^(19|20)\d\d(0\d|1[0-2])[0-3]\d(\d{4}|\d{6})?$/.test(times.cells[0])) {
    throw new Error(`${found} may be a date. Write it like 2024-01-31 14:05:00, or set the Time unit`);
  }
  return first > 1e17 ? 1e-9 : first > 1e14 ? 1e-6 : first > 1e11 ? 1e-3 : 1;
}

/**
 * The rows in order of time, without exact repeats. Dates may come in any order. Other times must all rise or all fall,
 * since disorder there more likely means a wrong column, or a clock that passed midnight.
 */
function chronological(times: Times, seconds: Float64Array, levels: Float64Array): number[] {
  const fault = (row: number, cause: string): Error =>
    new Error(`${times.place(row)}: the time ${describe(times.cells[row])} ${cause}`);
  const dated = isNumber(times.cells[0]) ? seconds[0] > 1e9 : !isClockTime(times.cells[0]);
  if (!dated) {
    const direction = Math.sign((seconds.find((time) => time !== seconds[0]) ?? 0) - seconds[0]);
    const turn = seconds.findIndex((time, row) => (time - seconds[row - 1]) * direction < 0);
    if (turn >= 0) throw fault(turn, 'is out of order');
  }
  const rows = [...seconds.keys()].sort((a, b) => seconds[a] - seconds[b]);
  return rows.filter((row, index) => {
    const before = rows[index - 1];
    if (seconds[row] !== seconds[before]) return true;
    if (levels[row] !== levels[before]) throw fault(row, `is also at ${times.place(before)}, with another value`);
    return false;
  });
}
