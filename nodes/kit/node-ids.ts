/**
 * Whether `id` is one of `ids`, or is made from one. Inside a subflow, a node's id is its instance's id and its own,
 * joined by a hyphen. A part of a node's saved state is named in the same way.
 */
export function involves(id: string, ids: string[]): boolean {
  return ids.some((part) => `-${id}-`.includes(`-${part}-`));
}
