// Runs the planner in the job simulator, and reads the records of a run.
import assert from 'node:assert/strict';
import { simulate } from './job-simulator.mjs';
import { plannerWith } from './scaling.mjs';

export const workers = (plant, options) =>
  simulate(plannerWith(options), { kind: 'queue', min: 0, initial: 0, jobSeconds: () => 1, ...plant });
export const during = (records, from, to = Infinity) => records.filter(({ time }) => time > from && time <= to);
export const highest = (records, field) => Math.max(...records.map((record) => record[field] ?? 0));
export const mean = (records, field) => records.reduce((sum, record) => sum + record[field], 0) / records.length;
export const atMost = (value, limit, what) => assert.ok(value <= limit, `${what}: ${value} is over ${limit}`);
