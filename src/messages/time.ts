/** The furthest from 1970 that a `Date` reaches, in milliseconds. */
const LATEST = 8.64e15;

/** Whether this is a number that can be written as a date. */
export function isTime(value: unknown): value is number {
  return typeof value === 'number' && Math.abs(value) <= LATEST;
}
