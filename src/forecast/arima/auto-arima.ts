/** Chooses and fits a non-seasonal ARIMA model: the stepwise algorithm of Hyndman and Khandakar (2008). */
import { mean } from '../statistics';
import { Fitter, type Fit, type Shape } from './fit';
import { lagsOf, plainModel, type Model, type ArimaOrder } from './model';
import { rootsBeyond } from './polynomial';
import { difference, isConstant, isStationary } from './statistics';

const MAX_DIFFERENCES = 2;
const HIGHEST_ORDER = 5;
/** A root nearer to the unit circle than this makes forecasts unstable. */
const ROOT_MARGIN = 1.01;
/** On a longer series, orders are compared by least squares and only the winner is fitted exactly. */
const MAX_EXACT_LENGTH = 150;
/** Changes of p and q, in the order in which they are tried. */
// prettier-ignore
const MOVES = [[-1, 0], [0, -1], [1, 0], [0, 1], [-1, -1], [-1, 1], [1, -1], [1, 1]];

interface Candidate {
  shape: Shape;
  fit: Fit;
  score: number;
}

/** Differences until the KPSS test passes, then takes the order with the lowest AICc that a local search finds. */
export function autoArima(series: Float64Array): Model {
  const exact = [0, 1].find((d) => series.length > d + 1 && isConstant(difference(series, lagsOf(d)), series));
  let d = exact ?? 0;
  let changes = difference(series, lagsOf(d));
  while (d < MAX_DIFFERENCES && !isConstant(changes, series) && !isStationary(changes)) {
    changes = difference(series, lagsOf(++d));
  }
  const plain = plainModel(lagsOf(d), d < 2 ? mean(changes) : 0);
  if (isConstant(changes, series)) return plain;

  const fitter = new Fitter(changes);
  const fit = series.length > MAX_EXACT_LENGTH ? searchLong(fitter, d) : search(fitter, d, 'exact')[0]?.fit;
  return fit ? { lags: plain.lags, ar: fit.ar, ma: fit.ma, mean: fit.mean } : plain;
}

/** The given order, by maximum likelihood. As in R's `Arima`, it has a mean only when d = 0, unless `drift` is set. */
export function fixedArima(series: Float64Array, { p, d, q }: ArimaOrder, drift: boolean): Model | undefined {
  const lags = lagsOf(d);
  const changes = difference(series, lags);
  const constant = d === 0 || (d === 1 && drift);
  if (isConstant(changes, series)) return plainModel(lags, constant || p + q ? changes[0] : 0);
  const fitter = new Fitter(changes);
  const shape = { p, q, constant };
  const fit = fitter.exact(shape) ?? fitter.exact(shape, new Float64Array(p + q + Number(constant)));
  return fit && { lags, ar: fit.ar, ma: fit.ma, mean: fit.mean };
}

function searchLong(fitter: Fitter, d: number): Fit | undefined {
  for (const { shape, fit } of search(fitter, d, 'approximate')) {
    const refitted = fit.isRegular() ? fitter.exact(shape) : undefined;
    if (refitted && rootsBeyond(ROOT_MARGIN, refitted.ar, refitted.ma) && refitted.isRegular()) return refitted;
  }
  return undefined;
}

/** Moves to the first neighbour that scores better, until none does. Gives the stable fits it met, the winner first. */
function search(fitter: Fitter, d: number, method: 'exact' | 'approximate'): Candidate[] {
  const count = fitter.values.length;
  const highest = Math.min(HIGHEST_ORDER, Math.floor((count + d) / 3));
  const tried = new Set<string>();
  const ranking: Candidate[] = [];
  let best = Infinity;

  const improves = (shape: Shape): boolean => {
    const { p, q, constant } = shape;
    const key = `${p} ${q} ${constant}`;
    const parameters = p + q + Number(constant) + 1;
    if (Math.min(p, q) < 0 || Math.max(p, q) > highest || parameters >= count - 1 || tried.has(key)) return false;
    tried.add(key);
    const fit = fitter[method](shape);
    if (!fit || !Number.isFinite(fit.deviance) || !rootsBeyond(ROOT_MARGIN, fit.ar, fit.ma)) return false;
    const score = fit.deviance + (2 * parameters * count) / (count - parameters - 1);
    const better = score < best;
    if (better && !fit.isRegular()) return false;
    ranking.push({ shape, fit, score });
    if (better) best = score;
    return better;
  };

  const constant = d < 2;
  const first = Math.min(highest, count + d < 10 ? 1 : 2);
  // prettier-ignore
  const starts = [[first, first], [0, 0], [1, 0], [0, 1]].map(([p, q]) => ({ p, q, constant }));
  let current: Shape | undefined = starts.filter(improves).at(-1) ?? starts[0];
  if (improves({ p: 0, q: 0, constant: false })) current = starts[1];
  while (current) {
    const from: Shape = current;
    const neighbours = MOVES.map(([p, q]) => ({ ...from, p: from.p + p, q: from.q + q }));
    if (constant) neighbours.push({ ...from, constant: !from.constant });
    current = neighbours.find(improves);
  }
  return ranking.sort((a, b) => a.score - b.score);
}
