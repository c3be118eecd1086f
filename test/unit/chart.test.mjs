import assert from 'node:assert/strict';
import { test } from 'node:test';
import fc from 'fast-check';
import { ChartLog } from '#src/chart/chart-log';
import { chartCsv, tableCsv } from '#src/chart/csv';
import { cellText, tickTexts } from '#src/chart/format';
import { labelsOf } from '#src/chart/labels';
import { additionsOf, chosenAdditionsOf } from '#src/chart/points';
import { restoreChart, stateOf } from '#src/chart/saved-chart';
import { alarmAdditionsOf } from '#src/chart/series-points';
import { readTable } from '#src/chart/table';

const NOW = Date.UTC(2030, 0);

function chart(messages, { limit = 100, log = new ChartLog(() => ({})), now } = {}) {
  for (const msg of messages) {
    const additions = msg.alarm ? alarmAdditionsOf(msg) : additionsOf(msg, NOW);
    if (additions) log.add(msg, additions, limit, now ?? additions.time);
  }
  return log;
}
const counting = (length, more) => Array.from({ length }, (_, at) => ({ payload: at, timestamp: at, ...more }));
const sample = (seconds, payload, fleet) => ({ payload, timestamp: seconds * 1000, fleet: { ready: 1, ...fleet } });
const lineOf = (log, name, run = '') => log.run(run).series.find((series) => series.name === name);
const linesOf = (log) => log.run('').series.map(({ panel, name, values }) => [panel, name, ...values]);
const runsOf = (log) => log.index(0).runs.map(({ name, unfinished }) => (unfinished ? `${name} (unfinished)` : name));
const played = (run, ...values) =>
  values.map((payload, at) => ({ run, payload, timestamp: at, first: at === 0, complete: at === values.length - 1 }));

test('a line stays within its limit and in order of time, and keeps its extremes, whatever arrives', () => {
  const value = fc.option(fc.integer(), { freq: 8 });
  const points = fc.array(fc.tuple(fc.nat(500), value), { maxLength: 300, size: 'max' });
  const property = fc.property(
    points,
    fc.constantFrom('', 'a'),
    fc.integer({ min: 10, max: 60 }),
    (points, run, limit) => {
      const messages = [[0, 0], ...points].map(([timestamp, payload]) => ({ timestamp, payload, run }));
      const { times, values } = lineOf(chart(messages, { limit }), 'payload', run);
      assert.ok(times.length <= limit && values.length === times.length);
      assert.deepEqual(
        times,
        times.toSorted((a, b) => a - b),
      );
      const sent = messages.map(({ payload }) => payload);
      assert.deepEqual([Math.min(...values), Math.max(...values)], [Math.min(...sent), Math.max(...sent)]);
    },
  );
  fc.assert(property, { seed: 1 });
});

test('a day with one spike draws and exports the spike, and the export says that it is reduced', () => {
  for (const spike of [1, 4321, 8638]) {
    const day = Array.from({ length: 8640 }, (_, at) => ({
      ...sample(at * 10, at === spike ? 100 : 10 + (at % 7)),
      run: 'a',
    }));
    const log = chart(day, { limit: 2000 });
    const { times, values } = lineOf(log, 'CPU', 'a');
    assert.deepEqual([times[0], times[values.indexOf(100)], times.at(-1)], [0, spike * 10_000, 86_390_000]);
    const csv = chartCsv([log.run('a')]);
    assert.ok(csv.includes(`,${spike * 10},100,1,`) && csv.includes('reduced to lows and highs'));
  }
});

test('a year of live data keeps its latest points whole, and an old peak', () => {
  const year = Array.from({ length: 52_560 }, (_, at) => ({
    timestamp: 1e12 + at * 600_000,
    payload: at === 900 ? 1e6 : at % 50,
  }));
  const { times, values } = lineOf(chart(year, { limit: 2000 }), 'payload');
  assert.ok(times.length <= 2000);
  assert.deepEqual(
    values.slice(-1000),
    year.slice(-1000).map(({ payload }) => payload),
  );
  assert.equal(times[values.indexOf(1e6)], 1e12 + 900 * 600_000);
});

test('a count keeps every change while those fit', () => {
  const samples = Array.from({ length: 1000 }, (_, at) => ({
    ...sample(at, 50, { ready: 1 + (Math.floor(at / 25) % 3) }),
    run: 'a',
  }));
  const { times, values } = lineOf(chart(samples), 'ready', 'a');
  for (const { timestamp, fleet } of samples) {
    assert.equal(values[times.findLastIndex((time) => time <= timestamp)], fleet.ready);
  }
});

test('a run that comes again is kept beside the first, unless it is an exact repeat', () => {
  let setup = { 'Boot time': '140 s', Max: '10' };
  const log = chart(played('a', 1, 2), { log: new ChartLog(() => setup) });
  assert.deepEqual(runsOf(chart(played('a', 1, 2), { log })), ['a']);
  assert.deepEqual(runsOf(chart(played('a', 1, 3), { log })), ['a', 'a · #2']);
  setup = { ...setup, 'Boot time': '60 s' };
  chart([...played('a', 5, 6, 7).slice(0, 2), ...played('a', 1, 2)], { log });
  assert.deepEqual(runsOf(log), [
    ...['a · Boot time 140 s', 'a · Boot time 140 s, #2'],
    ...['a · Boot time 60 s (unfinished)', 'a · Boot time 60 s, #2'],
  ]);
  assert.deepEqual(
    log.index(0).runs.map(({ id }) => id),
    [1, 2, 3, 4],
  );
});

test('one sample that comes by two wires is of one run, and a warm-up is not drawn', () => {
  const marks = [{ reset: true, warmup: true }, {}, { complete: true }];
  const log = chart(marks.flatMap((mark, at) => Array(2).fill({ ...sample(at, at), ...mark, run: 'a' })));
  assert.deepEqual(runsOf(log), ['a']);
  assert.deepEqual(lineOf(log, 'CPU', 'a').values, [1, 2]);
});

test('labels are never alike, and name the load only where nothing else differs', () => {
  const run = fc.record({
    name: fc.constantFrom('a', 'b', 'a · #2'),
    load: fc.constantFrom('', 'x', 'y'),
    setup: fc.dictionary(fc.constantFrom('P', 'Q', 'R', 'S'), fc.constantFrom('1', '2')),
  });
  fc.assert(
    fc.property(fc.array(run), (runs) => new Set(labelsOf(runs)).size === runs.length),
    { seed: 1 },
  );
  const runs = [
    ['a', 'x'],
    ['a', 'y'],
    ['b', 'x'],
  ].map(([name, load]) => ({ name, load, setup: {} }));
  assert.deepEqual(labelsOf(runs), ['a · x', 'a · y', 'b']);
});

test('a label names each setting that was changed just before its run, however many were tried', () => {
  const keys = ['A', 'B', 'C', 'D', 'E', 'F'];
  const namesEachChange = (edits) => {
    const runs = [{ name: 'run', load: '', setup: Object.fromEntries(keys.map((key) => [key, '0'])) }];
    for (const edit of edits) {
      const changes = Object.fromEntries(edit.map((key) => [key, String(runs.length)]));
      runs.push({ ...runs[0], setup: { ...runs.at(-1).setup, ...changes } });
    }
    const labels = labelsOf(runs);
    edits.forEach((edit, at) =>
      edit.forEach((key) => assert.ok(labels[at + 1].includes(`${key} ${at + 1}`), `${labels}`)),
    );
    const latest = edits.at(-1);
    if (latest.length <= 3)
      assert.ok(
        labels.every((label) => latest.every((key) => label.includes(key))),
        `${labels}`,
      );
  };
  fc.assert(fc.property(fc.array(fc.subarray(keys, { minLength: 1 }), { minLength: 1 }), namesEachChange), { seed: 1 });
});

test('a label names a trace by its file, and describes it only if another file has the same name', () => {
  const loads = ['a.csv · 1 h (9f2c)', 'b.csv · 1 h (77aa)', 'b.csv · 2 h (1234)'];
  assert.deepEqual(labelsOf(loads.map((load) => ({ name: 'HPA', load, setup: {} }))), [
    'HPA · a.csv',
    'HPA · b.csv · 1 h (77aa)',
    'HPA · b.csv · 2 h (1234)',
  ]);
});

test('a forecast stands at the time it is for, and breaks during warm-up', () => {
  const at = (timestamp, value) => ({
    payload: 1,
    timestamp,
    forecast: value && { value, timestamp: timestamp + 100 },
  });
  const { times, values } = lineOf(
    chart([at(0, null), at(10, 5), at(20, null), at(30, null), at(40, 6)]),
    'payload forecast',
  );
  assert.deepEqual(
    [times, values],
    [
      [110, 111, 140],
      [5, null, 6],
    ],
  );
});

test('the latest forecast is kept over its whole horizon, with its band and its peak', () => {
  const forecast = (timestamp, values) => {
    const [lower, upper] = [-1, 1].map((by) => values.map((value) => value + by));
    return { value: values.at(-1), timestamp: timestamp + values.length * 1000, interval: 1, values, lower, upper };
  };
  const log = chart(
    [0, 1000].map((timestamp) => ({ payload: 1, timestamp, forecast: forecast(timestamp, [4, 5, 6]) })),
  );
  assert.deepEqual(lineOf(log, 'payload forecast ahead').times, [2000, 3000, 4000]);
  assert.deepEqual(lineOf(log, 'payload forecast ahead upper').values, [5, 6, 7]);

  const long = Array.from({ length: 20_160 }, (_, at) => (at === 7777 ? 99 : 1));
  chart([{ payload: 5e12, timestamp: 2000, forecast: { ...forecast(2000, long), unusual: true } }], {
    log,
    limit: 2000,
  });
  const { times, values } = lineOf(log, 'payload forecast ahead');
  assert.deepEqual([times[0], times[values.indexOf(99)], times.at(-1)], [3000, 7_780_000, 20_162_000]);
  assert.deepEqual(
    log.run('').marks.map(({ kind }) => kind),
    ['unusual'],
  );

  const whole = chart([{ payload: [1, null, 3], timestamp: 9000, forecast: forecast(9000, [4, 5]) }]);
  assert.deepEqual(lineOf(whole, 'payload').times, [7000, 8000, 9000]);
});

test('an empty fleet has no CPU, and no line is drawn across an outage', () => {
  const log = chart([sample(0, 50), sample(10, 60), sample(20, 0, { ready: 0 }), sample(30, 70), sample(900, 80)]);
  assert.deepEqual(linesOf(log), [
    ['CPU %', 'CPU', 50, 60, null, 70, null, 80],
    ['Instances', 'ready', 1, 1, 0, 1, null, 1],
  ]);
  assert.deepEqual(
    [910_000, 2_000_000].map((now) => log.index(now).silent),
    [false, true],
  );
});

test('a clock that falls back takes only the points that lie in its future', () => {
  const log = chart([0, 10, 20, 30].map((seconds) => sample(seconds, seconds)));
  assert.deepEqual(lineOf(chart([sample(15, 99)], { log }), 'CPU').values, [0, 10, null, 99]);
});

test("a queue's payload is a backlog, and its wait stands against the promise", () => {
  const monitored = sample(0, 4000, { queue: { backlog: 4000 } });
  assert.deepEqual(linesOf(chart([monitored])), [
    ['Messages', 'backlog', 4000],
    ['Instances', 'ready', 1],
  ]);
  const decided = { ...monitored, payload: 3, decision: { wait: 45, maxWait: 30, to: 3, reason: 'late' } };
  assert.deepEqual(linesOf(chart([decided])).slice(1, 3), [
    ['Wait, s', 'estimated wait', 45],
    ['Wait, s', 'promise', 30],
  ]);
  assert.equal(chart([decided]).run('').marks[0].text, '1 → 3: late');
});

test('a dry run draws wanted against actual, and marks a decision once', () => {
  const log = chart(
    [1, 4, 4].map((wanted, at) => ({ ...sample(at, 4, { shadow: true, wanted }), decision: { cpu: 90, to: 4 } })),
  );
  assert.deepEqual(
    [lineOf(log, 'wanted').values, lineOf(log, 'ready').values],
    [
      [4, 4, 4],
      [1, 1, 1],
    ],
  );
  assert.equal(log.run('').marks.length, 1);
});

test('older runs keep fewer points, and their peaks', () => {
  const log = chart(counting(1500, { run: 'old' }).with(700, { run: 'old', timestamp: 700, payload: 1e6 }), {
    limit: 2000,
  });
  const lengthAfter = (names) =>
    lineOf(
      chart(
        names.flatMap((run) => played(run, 1)),
        { log },
      ),
      'payload',
      'old',
    ).values.length;
  assert.equal(lengthAfter([...'abcdefghijklmnopqrs']), 1500);
  assert.ok(lengthAfter(['t']) <= 400 && lineOf(log, 'payload', 'old').values.includes(1e6));
});

const inTurn = (topic, ...payloads) => payloads.map((payload, at) => ({ topic, payload, timestamp: 10 * at }));

test('each numeric field has its own panel, and "unavailable" breaks a field or a whole device', () => {
  const both = { temperature: 20, humidity: '50', mode: 'auto' };
  const room = inTurn('room', both, { ...both, humidity: 'unavailable' }, both, 'unavailable', both);
  assert.deepEqual(linesOf(chart([...inTurn('room2', 1, 2), ...room])), [
    ['room2', 'room2', 1, 2],
    ['room/temperature', 'room/temperature', 20, 20, 20, null, 20],
    ['room/humidity', 'room/humidity', 50, null, 50, null, 50],
  ]);
});

test('a time may be in any unit, in ISO, or in a field of the payload', () => {
  const time = Date.UTC(2026, 0, 1);
  const iso = new Date(time).toISOString();
  const stamped = [iso, time / 1000, time * 1000, new Date(time)].map((timestamp) => ({ payload: 1, timestamp }));
  for (const msg of [...stamped, { payload: { level: 1, time: iso } }]) {
    assert.equal(additionsOf(msg, NOW).points[0].time, time);
  }
  const rows = [time / 1000, new Date(time + 1000).toISOString()].map((timestamp) => ({ timestamp, value: 1 }));
  assert.deepEqual(additionsOf({ payload: rows, forecast: {} }, NOW).wholeLines[0].times, [time, time + 1000]);
});

test("each of a controller's rooms has its panels, with a gap over an outage, and its relay has another", () => {
  const output = (topic, timestamp, measured, payload) => ({
    topic,
    timestamp,
    payload,
    control: { setpoint: 21, measured },
  });
  const outage = output('bath', 10, null, 0);
  const log = chart([
    ...[output('bath', 0, 19, 80), outage, output('bath', 20, 18, 90), output('hall', 0, 22, 5)],
    ...inTurn('bath', true, false),
  ]);
  assert.deepEqual(linesOf(log), [
    ['bath', 'bath measured', 19, null, 18],
    ['bath', 'bath setpoint', 21, 21, 21],
    ['bath output', 'bath output', 80, 0, 90],
    ['hall', 'hall measured', 22],
    ['hall', 'hall setpoint', 21],
    ['hall output', 'hall output', 5],
    ['bath on/off', 'bath on/off', 1, 0],
  ]);
  assert.deepEqual(
    log.index(0).runs[0].topics.map(({ topic }) => topic),
    ['bath', 'hall'],
  );
  const [chosen] = chosenAdditionsOf(outage, NOW, [['control.measured', null]]).points;
  assert.deepEqual([chosen.panel, chosen.value], ['bath control.measured', null]);
});

test('an alarm is one mark from its beginning to its clearing, and silence breaks the line', async () => {
  const event = (event, kind, since, time) => ({
    topic: 'a',
    payload: 'text',
    alarm: { event, kind, since, time, text: event, value: 2 },
  });
  const log = chart([...inTurn('a', 1, 2, 3), ...inTurn('b', 1), event('raised', 'high', 10, 20)]);
  const inAlarm = () => log.index(0).runs[0].topics.map(({ inAlarm }) => inAlarm);
  assert.deepEqual(inAlarm(), [true, false]);
  chart([event('acknowledged', 'high', 10, 9e9), event('raised', 'high', 10, 9e9), event('cleared', 'high', 10, 30)], {
    log,
  });
  assert.deepEqual(inAlarm(), [false, false]);
  chart([event('raised', 'silent', 20, 90)], { log });

  const { marks, latest } = (await restoreChart(JSON.parse(JSON.stringify(stateOf(log))), () => ({}))).run('');
  assert.deepEqual(
    marks.map(({ panel, alarm, time, until, text }) => [panel, alarm, time, until, text]),
    [
      ['a', 'high', 10, 30, 'raised'],
      ['a', 'silent', 20, undefined, 'raised'],
    ],
  );
  assert.deepEqual([latest, lineOf(log, 'a').values], [20, [1, 2, 3, null]]);
});

test("a device's silent alarm shows on each of its fields", () => {
  const silent = { topic: 'room', alarm: { event: 'raised', kind: 'silent', since: 0 } };
  const log = chart([...inTurn('room', { a: 1, b: 2 }), silent]);
  assert.deepEqual(log.index(0).runs[0].topics, [
    { topic: 'room/a', inAlarm: true },
    { topic: 'room/b', inAlarm: true },
  ]);
});

test('many series share their points, and only the wanted ones are served', () => {
  const fields = (value) => Object.fromEntries(Array.from({ length: 200 }, (_, field) => [`f${field}`, value]));
  const log = chart(counting(120).map((msg) => ({ ...msg, payload: fields(msg.payload) })));
  assert.ok(log.run('').series.every(({ values }) => values.length <= 20 && values.at(-1) === 119));
  assert.deepEqual(
    log.run('', [3, 150]).series.map(({ name }) => name),
    ['f3', 'f150'],
  );
});

test('runs, lines and tables are bounded', () => {
  assert.equal(runsOf(chart(counting(230).map((msg) => ({ ...msg, run: msg.payload })))).length, 200);
  assert.throws(() => chart(counting(201).map((msg) => ({ ...msg, topic: `t${msg.payload}` }))), /at most 200 series/);
  assert.throws(() => readTable(Array(1001).fill({}), {}), /at most 1000 rows/);
  assert.throws(() => readTable([1], {}), /array of objects/);
});

test('a saved chart comes back whole, and one with a field missing is refused', async () => {
  const log = chart([...played('a', 1, 2), ...counting(300), { ...sample(1, 2), decision: { cpu: 5 } }]);
  log.setTable(readTable([{ run: 'a', cost: null }], {}));
  const saved = () => JSON.parse(JSON.stringify(stateOf(log)));
  const restored = await restoreChart(saved(), () => ({}));
  assert.deepEqual([restored.run(''), restored.run('a'), restored.table], [log.run(''), log.run('a'), log.table]);

  for (const [index, entry] of saved().entries.entries()) {
    for (const field of Object.keys(entry)) {
      const damaged = saved();
      delete damaged.entries[index][field];
      await assert.rejects(restoreChart(damaged, () => ({})));
    }
  }
});

test('CSV has readable times, keeps readings that share a millisecond, and holds no formula', () => {
  const log = chart([-1, 2].map((payload) => ({ payload, timestamp: 1_767_250_800_000, topic: '@sum' })));
  assert.deepEqual(chartCsv([log.run('')]).split('\r\n'), [
    `\ufeffrun,time,seconds,"'@sum",note`,
    ',2026-01-01T07:00:00.000Z,0,-1,',
    ',2026-01-01T07:00:00.000Z,0,2,',
  ]);
  for (const text of ['=1+1', ' =1', '+1\n2', '-x', '\t1']) assert.ok(tableCsv([{ text }]).includes(`"'${text}"`));
});

test('labels of ticks and cells have all their digits', () => {
  assert.deepEqual(tickTexts([1013.6, 1013.6 + 0.2]), ['1013.6', '1013.8']);
  assert.deepEqual(tickTexts([0.000128, 0.1 + 0.2]), ['0.000128', '0.3']);
  assert.deepEqual(tickTexts([0, 2.5e9]), ['0', '2.5B']);
  assert.deepEqual(tickTexts([2_000_001, 2_000_002]), ['2000001', '2000002']);
  assert.deepEqual([1843.52, 0.000128, 25.487, -0.00025].map(cellText), ['1843.5', '0.000128', '25.5', '-0.00025']);
});
