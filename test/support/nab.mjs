// The Numenta Anomaly Benchmark (Lavin and Ahmad, 2015): its files, and the score of its standard profile.
import { readFileSync } from 'node:fs';
import { join } from 'node:path';

const FALSE_ALARM_COST = 0.11;

const timeOf = (text) => (/^\d+$/.test(text) ? Number(text) : Date.parse(`${text.replace(' ', 'T')}Z`));

/** A CSV file with the header `timestamp,value`. */
export function readSamples(file) {
  const rows = readFileSync(file, 'utf8').trim().split('\n').slice(1);
  const cells = rows.map((row) => row.split(','));
  return { times: cells.map(([time]) => timeOf(time)), values: cells.map(([, value]) => Number(value)) };
}

/** The series that the folder's index.json names. Each window is given by its first and its last row. */
export function readLabelled(folder) {
  const index = JSON.parse(readFileSync(join(folder, 'index.json'), 'utf8'));
  return Object.entries(index).map(([name, { windows, published }]) => {
    const { times, values } = readSamples(join(folder, name));
    const rowsOf = ([start, end]) => [
      times.findIndex((time) => time >= timeOf(start)),
      times.findLastIndex((time) => time <= timeOf(end)),
    ];
    return { name, times, values, windows: windows.map(rowsOf), published };
  });
}

const sigmoid = (position) => (position > 3 ? -1 : 2 / (1 + Math.exp(5 * position)) - 1);

/** Scores the rows, in ascending order, at which alarms were raised in one series. */
export function scoreSeries({ times, windows }, rows) {
  const probation = Math.min(Math.floor(0.15 * times.length), 750);
  const scored = windows.filter(([, last]) => last >= probation);
  const found = new Set();
  const result = { raw: 0, windows: scored.length, found: 0, falseAlarms: 0 };
  for (const row of rows.filter((row) => row >= probation)) {
    const window = windows.findLast(([first]) => first <= row);
    const [first, last] = window ?? [];
    if (!window || row > last) {
      result.raw += FALSE_ALARM_COST * (window ? sigmoid((row - last) / (last - first)) : -1);
      result.falseAlarms++;
    } else if (!found.has(window)) {
      found.add(window);
      result.raw += sigmoid(-(last - row + 1) / (last - first + 1)) / sigmoid(-1);
    }
  }
  return { ...result, raw: result.raw - (scored.length - found.size), found: found.size };
}

/** 0 for a detector that never fires, and 100 for a perfect one. */
export function normalise(results) {
  const total = (field) => results.reduce((sum, result) => sum + result[field], 0);
  return 50 + (50 * total('raw')) / total('windows');
}
