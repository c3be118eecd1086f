import assert from 'node:assert/strict';
import { test } from 'node:test';
import { levelAt, profileLoad } from '#src/lab/load/profiles';
import { parseTrace } from '#src/lab/trace/parse';
import { readTrace } from '#src/lab/trace/read';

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
    ['t,v\n0,1\n20,2\n10,2\n', /line 4.*out of order/],
    ['date,v\n01/02/2026,1\n01/03/2026,2\n', /Date order/],
    ['time,cpu,memory\n0,1,2\n10,3,4\n', /Column.*cpu.*memory/],
    ['\n\n', /it is empty/],
  ]) {
    assert.throws(() => read(source), cause);
  }
  assert.deepEqual(read('time,cpu,memory\n0,1,2\n10,3,4\n', { column: 'MEMORY' }).levels, [2, 4]);
});

test('bytes and long arrays are read in a thread, scaled and sped up', async () => {
  const { signal } = new AbortController();
  const trace = await readTrace(Buffer.from(spellings.seconds), { ...defaults, peak: 40, speed: 10 }, signal);
  assert.deepEqual(plain(trace), { times: [0, 30, 60], levels: [3, 40, 6.5], seconds: 90 });
  assert.equal((await readTrace(Array(12_345).fill(1), defaults, signal)).levels.length, 12_345);
  await assert.rejects(readTrace({ file: 'none.csv' }, defaults, signal), /cannot read the trace: ENOENT/);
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
