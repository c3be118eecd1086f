/** Formats numbers for the reason of a decision. */

/** A whole number from 10 on, one decimal below that, and never a long row of zeros. */
export function rounded(value: number): string {
  if (value > 0 && value < 0.05) return 'under 0.1';
  return String(value >= 10 ? Math.round(value) : Number(value.toFixed(1)));
}

/** For example "1 worker" and "2.5 workers". */
export function counted(value: number, noun: string): string {
  const number = rounded(value);
  return `${number} ${noun}${number === '1' ? '' : 's'}`;
}
