import * as v from 'valibot';
import { inSlices } from './slices';

/** Checks many saved entries without blocking the event loop. It throws if an entry is damaged. */
export async function parseInSlices<Entry>(
  schema: v.GenericSchema<unknown, Entry>,
  entries: unknown[],
): Promise<Entry[]> {
  const parsed: Entry[] = [];
  for await (const entry of inSlices(entries)) parsed.push(v.parse(schema, entry));
  return parsed;
}
