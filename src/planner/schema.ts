/** Pieces of the schemas by which learned state is checked when it is read back. */
import * as v from 'valibot';
import { finite } from '../schemas';

export function numbers(length: number): v.GenericSchema<number[]> {
  return v.pipe(v.array(finite), v.length(length));
}

export function zeros(length: number): number[] {
  return Array<number>(length).fill(0);
}
