import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { test } from 'node:test';
import fc from 'fast-check';
import { afterWarmup, levelAt, profileLoad } from '#src/lab/load/profiles';
import { parseTrace } from '#src/lab/trace/parse';
import { previewTrace } from '#src/lab/trace/preview';
import { readTrace } from '#src/lab/trace/read';
import { EXPORTS, LEVELS } from '#support/trace-exports';

const defaults = { step: 300, speed: 1 };
const plain = ({ times, levels, seconds }) => ({ times: [...times], levels: [...levels], seconds });
const read = (source, options) => plain(parseTrace(source, { ...defaults, ...options }));
const CLEAN = { times: [0, 300, 600], levels: [1.5, 20, 3.25], seconds: 900 };

const spellings = {
  seconds: 'seconds,value\n0,1.5\n300,20\n600,3.25\n',
  'no header': '0,1.5\n300,20\n600,3.25',
  'values alone': 'load\n1.5\n20\n3.25',
  CloudWatch: 'timestamp,value\n2014-02-14 14:27:00,1.5\n2014-02-14 14:32:00,20\n2014-02-14 14:37:00,3.25\n',
  'a title, blank rows, semicolons and decimal commas':
    '\ufeffExport of 14 March\r\n\r\nZEIT;Wert\r\n14.03.2026 08:00;1,5\r\n;\r\n14.03.2026 08:05;20\r\n\r\n14.03.2026 08:10;3,25\r\n',
  'tabs and US dates': 'Time\tCPU\n3/14/2026 11:55 AM\t1.5\n3/14/2026 12:00 PM\t20\n3/14/2026 12:05 PM\t3.25',
  'quotes, newest first':
    '"Value","Time"\n"3.25","2026-03-14T08:10:00Z"\n"20","2026-03-14T09:05:00+01:00"\n"1.5","2026-03-14T08:00:00Z"',
  'month names': 'Date,Requests\n14 Mar 2026 08:00,1.5\n14 MAR 2026 08:05,20\n14 March 2026 08:10,3.25',
  'epoch milliseconds': 'time,value\n1767225600000,1.5\n1767225900000,20\n1767226200000,3.25',
  'times of day': 'time;value\n08:00;1.5\n08:05;20\n08:10;3.25',
  "Excel's separator line and percentages": 'sep=;\nminutes;cpu\n0;1,5 %\n5;20 %\n10;3,25 %',
  'totals and a note below': 'time,v\n08:00,1.5\n08:05,20\n08:10,3.25\nTotal,24.75\nAverage,8.25\nMade by the shop',
  'a column of notes': 'time,v,note\n08:00,1.5,\n08:05,20,sale\n08:10,3.25,over',
  'a date and a clock time apart': 'Date,Time,v\n2026-03-14,08:00,1.5\n2026-03-14,08:05,20\n2026-03-14,08:10,3.25',
  'a unit at the end of a heading': 'load,elapsedMinutes\n1.5,0\n20,5\n3.25,10',
  'a column without a heading': 'time,,value\n0,9,1.5\n300,8,20\n600,7,3.25',
  'a row of units': 'time,v\nmin,req/s\n0,1.5\n5,20\n10,3.25',
  'a title that names another unit': 'Last 24 hours,web\ntime,v\n0,1.5\n300,20\n600,3.25',
  'days of the week': 'day,date,v\nSat,2026-03-14 23:55,1.5\nSun,2026-03-15 00:00,20\nSun,2026-03-15 00:05,3.25',
  'ordinal days': 'time;v\nAugust 1st, 2026 08:00;1.5\nAugust 1st, 2026 08:05;20\nAugust 1st, 2026 08:10;3.25',
  "pandas' index": ',time,v\n0,08:00,1.5\n1,08:05,20\n2,08:10,3.25',
  'a clock that passes midnight': 'time,v\n23:55,1.5\n00:00,20\n00:05,3.25',
  'shuffled dates': 'time,v\n2026-03-14 08:05,20\n2026-03-14 08:10,3.25\n2026-03-14 08:00,1.5',
  'a repeated header and row': 'time,v\n08:00,1.5\n08:05,20\ntime,v\n08:05,20\n08:10,3.25',
  'minutes of the day': 'minuteOfDay,Requests per second\n480,1.5\n485,20\n490,3.25',
  'one series, spelled in two ways': 'time,host,v\n08:00,web,1.5\n08:05,WEB,20\n08:10,web,3.25',
  'a unit': 'time,v\n08:00,1.5 Messages/s\n08:05,20 Messages/s\n08:10,3.25 Messages/s',
  'Unix times under the heading of a group': 'minute,v\n1767225600,1.5\n1767225900,20\n1767226200,3.25',
  microseconds: 'time (µs),v\n0,1.5\n300000000,20\n600000000,3.25',
  'a unit in German': 'Minuten;Last\n0;1,5\n5;20\n10;3,25',
  'minutes and seconds': 'time (mm:ss),v\n00:00,1.5\n05:00,20\n10:00,3.25',
  'named zones in spring': 't,v\n2024-03-31 01:55 CET,1.5\n2024-03-31 03:00 CEST,20\n2024-03-31 03:05 CEST,3.25',
  'named zones in autumn': 't,v\n2024-11-03 01:55 EDT,1.5\n2024-11-03 01:00 EST,20\n2024-11-03 01:05 EST,3.25',
  'a start in the repeated hour': 't,v\n2024-10-27 02:55,1.5\n2024-10-27 02:00,20\n2024-10-27 02:05,3.25',
  'an hour repeated at midnight': 't,v\n2024-04-06 23:55,1.5\n2024-04-06 23:00,20\n2024-04-06 23:05,3.25',
  'an array': [1.5, '20', 3.25],
  pairs: [
    [0, 1.5],
    [300, 20],
    [600, 3.25],
  ],
  objects: [
    { seconds: 0, value: 1.5 },
    { seconds: 300, value: 20 },
    { seconds: 600, value: 3.25 },
  ],
};
for (const [name, source] of Object.entries(spellings)) {
  test(`a trace reads the same as ${name}`, () => assert.deepEqual(read(source), CLEAN));
}

test('what is wrong or ambiguous is named, with its line', () => {
  for (const [source, cause] of [
    ['t,v\n0,1\n10,2\n20,high\n', /line 4.*high/],
    ['t,v\n0,1\n10,-2\n', /line 3.*from 0/],
    ['t,v\n0,1\n10,2o\n', /line 3.*not a plain number/],
    ['t,v\n0,950 ms\n10,1.2 s\n', /line 3.*not in ms/],
    ['t,v\n0,1\n10,2\n,3\n', /line 4.*not a time/],
    ['time,v\n08:00,1\n08:05,2\nInvalid date,3\n', /line 4.*not a time/],
    ['time,v\n#####,1\n08:00,1\n08:05,2\n', /line 2.*not a time/],
    ['time,v\n08:00,1\n08:05,2\n#REF!,3\n', /line 4.*not a time/],
    ['date,v\n2026-03-13,1\n2026-03-14,2\n2026-03-15,2\n2027-03-16,3\n', /line 5.*far from/],
    ['date,v\n2026-03-13,1\n2026-03-14,2\n2026-03-13,7\n2026-03-14,8\n', /line 4.*came before.*Series/],
    ['Time of day,v\n0,1\n1,2\n', /^Error: Set the Time unit/],
    ['created,closed,v\n08:00,08:01,1\n08:05,08:30,2\n', /^Error: Set the Time column.*created.*closed/],
    ['time,core,value\n08:00,0,1\n08:00,1,2\n08:05,0,3\n08:05,1,4\n', /^Error: Set the Series.*"0", "1"/],
    ['time,host,v\n08:00,a,1\n08:01,b,2\n08:02,a,3\n', /^Error: Set the Series.*"a", "b"/],
    ['t,v\n0,1\n20,2\n10,2\n', /line 4.*out of order/],
    ['date,v\n2026-02-28,1\n2026-02-30,2\n', /line 3.*not a time/],
    ['v\n1,5\n20\n', /^Error: Set the Decimal mark/],
    ['time,host,v\n08:00,a,1\n08:00,b,2\n', /^Error: Set the Series.*"a", "b"/],
    ['uptime,v\n5000000000,1\n5000000010,2\n', /^Error: Set the Time unit/],
    ['date,v\n01/02/2026,1\n01/03/2026,2\n', /Date order/],
    ['time,cpu,memory\n0,1,2\n10,3,4\n', /Column.*cpu.*memory/],
    ['time,v\nMar 14 10:00:00,1\nMar 14 10:01:00,2\n', /line 2.*not a time/],
    ['time,v\n1.71041E+12,1\n1.71041E+12,2\n', /rounded the time at line 2/],
    ['timestamp\n1767225600\n1767225601\n', /only times/],
    ['\n\n', /is empty/],
  ]) {
    assert.throws(() => read(source), cause);
  }
  assert.deepEqual(read('time,cpu,memory\n0,1,2\n10,3,4\n', { column: 'MEMORY' }).levels, [2, 4]);
});

test('numbers with spaces between them are refused, unless another mark separates the columns', () => {
  for (const text of ['0 120\n60 177\n120 201', 'time load\n 0 120\n60 177\n120\n180 201', '0 1,5\n60  2']) {
    assert.throws(() => read(text), /^Error: Put commas between the columns.*may be one number or several/, text);
  }
  for (const text of ['0;1 200\n60;60 177', '0,1 200\n60,60 177', '1\u00a0200\n60\u00a0177']) {
    assert.deepEqual(read(text).levels, [1200, 60_177], text);
  }
});

test('a column named "min" counts minutes only if the user or its heading says that it has times', () => {
  const text = 'min,max\n1,7\n2,9';
  assert.throws(() => read(text), /^Error: Set the Time column to "min" or to none/);
  assert.throws(() => read('load_min,load_max\n1,7\n2,9'), /minutes or minimum/);
  assert.deepEqual(read(text, { timeColumn: 'none', column: 'min' }), {
    times: [0, 300],
    levels: [1, 2],
    seconds: 600,
  });
  for (const trace of [read(text, { timeColumn: 'min' }), read(text.replace('min', 'Time (min)'))]) {
    assert.deepEqual(trace, { times: [0, 60], levels: [7, 9], seconds: 120 });
  }
});

test('missing or swapped hours play as they are written, on any day of the year', () => {
  for (let day = 0; day < 366; day++) {
    const date = new Date(Date.UTC(2024, 0, 1 + day)).toJSON().slice(0, 10);
    const hoursOf = (clocks) =>
      read(`Time,Load\n${clocks.map((clock, row) => `${date} ${clock},${row}`).join('\n')}`).times.map((s) => s / 3600);
    assert.deepEqual(hoursOf(['0:00', '1:00', '2:00', '4:00', '5:00', '6:00']), [0, 1, 2, 4, 5, 6], date);
    assert.deepEqual(hoursOf(['0:30', '1:00', '2:00', '1:30', '2:30', '3:00']), [0, 0.5, 1, 1.5, 2, 2.5], date);
  }
});

test('the columns of an export with label rows are named by the labels that differ', () => {
  const at = (minute) => `Thu Jan 15 2026 10:0${minute}:00 GMT+0100 (Central European Standard Time)`;
  const text = [
    ...['TimeSeries ID,7f3a-0-0,7f3a-0-1,7f3a-0-2', 'instance_name,web-1,web-1,web-2', 'response_code,200,500,200'],
    ...['zone,europe-west1-b,europe-west1-b,europe-west1-b', `${at(0)},5,undefined,7`, `${at(1)},6,1,8`],
  ].join('\n');
  const namesIn = (text) => previewTrace(text, defaults).columns.map(({ name }) => name);
  assert.deepEqual(namesIn(text), ['1', 'web-1 200', 'web-1 500', 'web-2 200']);
  assert.throws(() => read(text), /Set the Column to one of "web-1 200", "web-1 500", "web-2 200"/);
  assert.throws(() => read(text, { column: 'web-1' }), /several columns are named "web-1"/);
  for (const column of ['web-2 200', 'WEB-2', '4']) assert.deepEqual(read(text, { column }).levels, [7, 8]);

  const single = text.replace(/^([^,]*,[^,]*),.*$/gm, '$1');
  assert.deepEqual(
    [namesIn(single), read(single).levels],
    [
      ['1', 'web-1 200 europe-west1-b'],
      [5, 6],
    ],
  );
});

test("CloudWatch's columns are named by their Label", () => {
  const text =
    'Id,m1,m2\nStatusCode,Complete,PartialData\nFull label,AWS/ELB a,AWS/ELB b\nLabel,a,b\n2026/01/15 10:00,1,2';
  assert.throws(() => read(text), /Set the Column to one of "a", "b":/);
});

test('the end of summer time plays in order when the rows are unevenly spaced', () => {
  const clocks = ['01:50', '02:07', '02:31', '02:58', '02:03', '02:20', '02:49', '03:10'];
  const { times, levels } = read(`t,v\n${clocks.map((clock, row) => `2024-10-27 ${clock},${row}`).join('\n')}`);
  assert.deepEqual([levels, times.at(-1)], [[...clocks.keys()], 140 * 60]);
});

const exported = (name, options) =>
  read(readFileSync(new URL(`../fixtures/traces/${name}.csv`, import.meta.url), 'utf8'), options);

test('an export with several series asks which, and then plays it', () => {
  for (const [name, question, answer, levels] of [
    ['two-series', /Set the Series.*web-a.*web-b/, { series: 'WEB-B' }, [2, 3]],
    ['late-series', /Set the Column.*web-1.*web-2/, { column: 'web-1' }, [720, 540, 390, 280, 220]],
    ['k6', /Set the Series.*http_req_duration.*vus/, { series: 'vus' }, [5, 8]],
    ['locust-full', /Set the Series.*\/a.*Aggregated/, { series: 'Aggregated', column: 'Requests/s' }, [8, 9]],
  ]) {
    assert.throws(() => exported(name), question, name);
    assert.deepEqual(exported(name, answer).levels.slice(0, 5), levels, name);
  }
  assert.deepEqual(exported('locust-full', { series: '/a', column: 'Requests/s' }).levels, [3, 4]);
  assert.throws(() => exported('k6', { series: 'vu' }), /has no series "vu"/);
  assert.deepEqual(exported('ha-unavailable', { series: 'sensor.cpu' }).levels, [12, 12, 15]);
  assert.throws(() => exported('ha-unavailable', { series: 'sensor.heat' }), /^Error: Empty the Series/);
});

test('an export with one reading plays as its tool meant it', () => {
  for (const [name, column, times, levels, seconds] of [
    ['hour-of-day', '', [0, 3600, 7200], [100, 120, 138], 10_800],
    ['grafana-units', '', [0, 60], [950, 1200], 120],
    ['ha-unavailable', '', [0, 60, 120], [12, 12, 15], 180],
    ['influx-flux', '_value', [0, 60], [10, 20], 120],
    ['sadf', '%user', [0, 60], [12.5, 20], 120],
    ['jmeter', 'allThreads', [0, 30, 60], [4, 5, 6], 120],
    ['end-of-summer-time', '', [0, 1800, 3600, 5400, 7200, 9000, 10_800], [100, 120, 138, 155, 167, 176, 180], 12_600],
  ]) {
    assert.deepEqual(exported(name, { column }), { times, levels, seconds }, name);
  }
});

for (const [tool, { text, answers }] of Object.entries(EXPORTS)) {
  test(`a whole export plays as it was made: ${tool}`, () => {
    if (answers) assert.throws(() => read(text), /^Error: Set the (Series|Column)/);
    const trace = read(text, answers);
    const played = LEVELS.map((_, minute) => levelAt(trace, 60 * minute));
    assert.deepEqual([played, trace.seconds], [LEVELS, 60 * LEVELS.length]);
  });
}

test("k6's series are its metrics, and its requests are counted by the second", () => {
  assert.throws(() => read(EXPORTS.k6.text), /one of "http_reqs", "http_req_duration", "checks", "vus", "vus_max", or/);
  assert.equal(read(EXPORTS.k6.text, { series: 'http_req_duration' }).levels.length, 2 * LEVELS.length);
  const requests = [0, 0, 0, 1, 3, 3].map((second) => `http_reqs,${1_767_607_200 + second},1.000000`);
  const text = ['metric_name,timestamp,metric_value', 'vus,1767607200,5', ...requests].join('\n');
  assert.deepEqual(read(text, { series: 'http_reqs' }), { times: [0, 1, 2, 3], levels: [3, 1, 0, 2], seconds: 4 });
});

test('a damaged export is refused at its line', () => {
  assert.throws(() => exported('unreadable-times'), /^Error: Correct or delete line 14:/);
  assert.throws(() => exported('mistyped-year'), /^Error: Correct or delete line 12:/);
});

test('any even series reads back whole, and a mistyped day is found in any inner row', () => {
  const series = fc.record({
    start: fc.integer({ min: 1.6e9, max: 1.9e9 }),
    step: fc.constantFrom(1, 10, 60, 300, 1800),
    levels: fc.array(fc.integer({ min: 0, max: 5000 }), { minLength: 6, maxLength: 60 }),
    delimiter: fc.constantFrom(',', ';', '\t'),
    newestFirst: fc.boolean(),
    damaged: fc.nat(),
  });
  const holdsFor = ({ start, step, levels, delimiter, newestFirst, damaged }) => {
    const csv = (shiftOf) => {
      const rows = levels.map((level, row) => [new Date((start + row * step + shiftOf(row)) * 1000).toJSON(), level]);
      return [['Time', 'Load'], ...(newestFirst ? rows.reverse() : rows)].map((row) => row.join(delimiter)).join('\n');
    };
    const times = levels.map((_, row) => row * step);
    assert.deepEqual(read(csv(() => 0)), { times, levels, seconds: levels.length * step });
    const wrong = 1 + (damaged % (levels.length - 2));
    const line = 2 + (newestFirst ? levels.length - 1 - wrong : wrong);
    assert.throws(() => read(csv((row) => (row === wrong ? 86_400 : 0))), new RegExp(`line ${line}:`));
  };
  fc.assert(fc.property(series, holdsFor), { seed: 1, numRuns: 200 });
});

test("an access log's status codes are not played as the load", () => {
  const log = 'time,Status\n2024-03-01 10:00:00,200\n2024-03-01 10:00:01,404\n';
  assert.throws(() => parseTrace(log, defaults), /only times, text and codes/);
});

test('a warm-up holds the first level', () => {
  const load = afterWarmup(parseTrace([5, 9], defaults), 100);
  assert.deepEqual(plain(load), { times: [0, 400], levels: [5, 9], seconds: 700 });
});

test('bytes and long arrays are read in a thread, scaled and sped up', async () => {
  const { signal } = new AbortController();
  const trace = await readTrace(Buffer.from(spellings.seconds), { ...defaults, peak: 40, speed: 10 }, signal);
  assert.deepEqual(plain(trace), { times: [0, 30, 60], levels: [3, 40, 6.5], seconds: 90 });
  assert.equal((await readTrace(Array(12_345).fill(1), defaults, signal)).levels.length, 12_345);
  await assert.rejects(readTrace({ file: 'none.csv' }, defaults, signal), /there is no file none.csv/);
});

test("the profiles are the paper's", () => {
  const at = (profile) => [0, 3, 210, 419].map((second) => levelAt(profileLoad(profile, 140, 420), second));
  assert.deepEqual(['ascending', 'descending', 'constant', 'wave'].map(at), [
    [1, 2, 71, 140],
    [140, 139, 70, 1],
    [140, 140, 140, 140],
    [1, 3, 140, 1],
  ]);
});
