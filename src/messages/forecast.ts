export interface Forecast {
  value: number;
  timestamp: number;
  values: number[];
  lower: number[];
  upper: number[];
  order: { p: number; d: number; q: number };
}
