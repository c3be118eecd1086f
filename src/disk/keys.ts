/**
 * A key is the id of a list and a position, in bytes that sort as the numbers do. The list 0 is the catalogue: it holds
 * the store's header at position 0, and each list's name and size at the position of its id.
 */
export const CATALOGUE = 0;

export function keyOf(listId: number, position: number): Buffer {
  const key = Buffer.allocUnsafe(12);
  key.writeUInt32BE(listId, 0);
  key.writeDoubleBE(position, 4);
  return key;
}

export function positionOf(key: Buffer): number {
  return key.readDoubleBE(4);
}

/** The keys of a list that come after a position. */
export function rangeAfter(listId: number, position: number): { start: Buffer; end: Buffer } {
  return { start: keyOf(listId, position + 1), end: keyOf(listId + 1, 0) };
}
