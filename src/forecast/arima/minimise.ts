/** Unconstrained minimisation of a smooth function of a few variables. */

export interface Objective {
  value(point: Float64Array): number;
  /** Writes the gradient at `point` into `slope`. */
  gradient(point: Float64Array, slope: Float64Array): void;
}

export interface Minimum {
  point: Float64Array;
  value: number;
  converged: boolean;
}

const MAX_STEPS = 100;
const TOLERANCE = Math.sqrt(Number.EPSILON);
const SHRINK = 0.2;
const SUFFICIENT = 1e-4;
const PROBE = 1e-3;

/** An objective whose gradient is taken by central differences. */
export function differenced(value: Objective['value']): Objective {
  return {
    value,
    gradient(point, slope) {
      for (let i = 0; i < point.length; i++) {
        const centre = point[i];
        point[i] = centre + PROBE;
        const above = value(point);
        point[i] = centre - PROBE;
        slope[i] = (above - value(point)) / (2 * PROBE);
        point[i] = centre;
      }
    },
  };
}

/**
 * BFGS with a backtracking line search (Nash, Compact Numerical Methods for Computers, algorithm 21). An ARMA
 * likelihood has several local minima and the path decides which is found, so the constants are those R's `optim`
 * documents. A cleverer method would fit as well, but choose other models.
 */
export function minimise(objective: Objective, start: Float64Array): Minimum {
  const size = start.length;
  const [point, trial, slope, turn, step, work] = Array.from({ length: 6 }, () => new Float64Array(size));
  const inverse = new Float64Array(size * size);
  point.set(start);
  let value = objective.value(point);
  if (!size || !Number.isFinite(value)) return { point, value, converged: !size };
  objective.gradient(point, slope);

  // `age` counts the updates of the inverse Hessian. At 0 it is the identity, and the step is steepest descent.
  for (let steps = 1, age = 0; steps < MAX_STEPS;) {
    if (age === 0) for (let i = 0; i < inverse.length; i++) inverse[i] = i % (size + 1) ? 0 : 1;
    multiply(inverse, slope, step);
    const descent = dot(step, slope);
    if (!Number.isFinite(descent)) return { point, value: NaN, converged: false };

    let gain = 0;
    let length = 1;
    for (; descent > 0 && retreat(point, step, length, trial); length *= SHRINK) {
      const reached = objective.value(trial);
      if (!(Number.isFinite(reached) && reached <= value - SUFFICIENT * length * descent)) continue;
      gain = value - reached;
      value = reached;
      point.set(trial);
      break;
    }
    if (gain <= TOLERANCE * (Math.abs(value) + TOLERANCE)) {
      if (age === 0) return { point, value, converged: true };
      age = 0;
      continue;
    }

    turn.set(slope);
    objective.gradient(point, slope);
    for (let i = 0; i < size; i++) {
      step[i] *= -length;
      turn[i] = slope[i] - turn[i];
    }
    age = update(inverse, step, turn, work) && age < 2 * size ? age + 1 : 0;
    steps++;
  }
  return { point, value, converged: false };
}

/** Sets `trial` to point − length × step, and tells whether that differs from `point` by more than rounding. */
function retreat(point: Float64Array, step: Float64Array, length: number, trial: Float64Array): boolean {
  let moved = false;
  for (let i = 0; i < point.length; i++) {
    trial[i] = point[i] - length * step[i];
    moved ||= 10 + trial[i] !== 10 + point[i];
  }
  return moved;
}

/** B += ((1 + y'By / s'y) ss' − Bys' − sy'B) / s'y, for step s and change of gradient y. Needs s'y > 0. */
function update(inverse: Float64Array, step: Float64Array, turn: Float64Array, work: Float64Array): boolean {
  const curvature = dot(step, turn);
  if (!(curvature > 0)) return false;
  multiply(inverse, turn, work);
  const weight = 1 + dot(work, turn) / curvature;
  for (let i = 0, cell = 0; i < step.length; i++) {
    for (let j = 0; j < step.length; j++) {
      inverse[cell++] += (weight * step[i] * step[j] - step[i] * work[j] - work[i] * step[j]) / curvature;
    }
  }
  return true;
}

/**
 * Whether the inverse of the Hessian at `point` has a positive diagonal. For a likelihood, that diagonal holds the
 * variances of the estimates: a negative one means that the search stopped on a ridge or a saddle.
 */
export function hasVariances(objective: Objective, point: Float64Array): boolean {
  const size = point.length;
  const probe = point.slice();
  const rows = Array.from(point, (centre, i) => {
    const [above, below] = [PROBE, -PROBE].map((offset) => {
      const slope = new Float64Array(size);
      probe[i] = centre + offset;
      objective.gradient(probe, slope);
      return slope;
    });
    probe[i] = centre;
    return above.map((slope, j) => slope - below[j]);
  });
  // Gauss-Jordan inversion in place.
  for (const [i, row] of rows.entries()) {
    const pivot = row[i];
    row[i] = 1;
    for (let j = 0; j < size; j++) row[j] /= pivot;
    for (const other of rows) {
      if (other === row) continue;
      const factor = other[i];
      other[i] = 0;
      for (let j = 0; j < size; j++) other[j] -= factor * row[j];
    }
  }
  return rows.every((row, i) => row[i] >= 0 && Number.isFinite(row[i]));
}

function multiply(matrix: Float64Array, vector: Float64Array, product: Float64Array): void {
  for (let i = 0, cell = 0; i < vector.length; i++) {
    let sum = 0;
    for (let j = 0; j < vector.length; j++) sum += matrix[cell++] * vector[j];
    product[i] = sum;
  }
}

function dot(a: Float64Array, b: Float64Array): number {
  let sum = 0;
  for (let i = 0; i < a.length; i++) sum += a[i] * b[i];
  return sum;
}
