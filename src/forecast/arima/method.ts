import type { Order } from './model';

/** How a series is to be forecast. */
export interface Method {
  horizon: number;
  /** Chosen for each series when absent. */
  order?: Order;
  drift: boolean;
  season?: Season;
}

export interface Season extends Order {
  period: number;
}

/** Reads `1,1,0` or `(1, 1, 0)`. A text without numbers, such as `auto`, is no order. */
export function parseOrder(text: string): Order | undefined {
  const [p, d, q] = text.match(/\d+/g)?.map(Number) ?? [];
  return p === undefined ? undefined : { p, d, q };
}

/** The fewest values that the method can be fitted to. */
export function fewestValues({ order, season }: Method): number {
  const plain = order ? order.p + order.d + order.q + 2 : 2;
  if (!season) return plain;
  return plain + 10 + season.period * (season.d + 2);
}
