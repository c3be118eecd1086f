import { setImmediate as nextTurn } from 'node:timers/promises';

/** The longest that a long job holds the event loop at a time. */
const SLICE_MS = 4;

/** Yields the items, and lets the event loop turn whenever making and using them has taken a slice of time. */
export async function* inSlices<Item>(items: Iterable<Item> | AsyncIterable<Item>): AsyncGenerator<Item> {
  let deadline = performance.now() + SLICE_MS;
  for await (const item of items) {
    yield item;
    if (performance.now() < deadline) continue;
    await nextTurn();
    deadline = performance.now() + SLICE_MS;
  }
}
