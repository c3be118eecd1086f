/** Pieces of the schemas that check saved state when it is read back. */
import * as v from 'valibot';

export const finite = v.pipe(v.number(), v.finite());
export const amount = v.pipe(finite, v.minValue(0));
