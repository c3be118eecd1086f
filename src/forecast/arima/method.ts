import type { ArimaOrder } from './model';

/** How a series is to be forecast. */
export interface ArimaMethod {
  horizon: number;
  /** Chosen for each series when absent. */
  order?: ArimaOrder;
  drift: boolean;
  season?: Season;
}

export interface Season extends ArimaOrder {
  period: number;
}

/** Reads `1,1,0` or `(1, 1, 0)`. A text without numbers, such as `auto`, is no order. */
export function parseOrder(text: string): ArimaOrder | undefined {
  const [p, d, q] = text.match(/\d+/g)?.map(Number) ?? [];
  return p === undefined ? undefined : { p, d, q };
}

/** The fewest values that the method can be fitted to. */
export function minValues({ order, season }: ArimaMethod): number {
  const plain = order ? order.p + order.d + order.q + 2 : 2;
  if (!season) return plain;
  return plain + 10 + season.period * (season.d + 2);
}
