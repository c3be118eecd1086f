/** Adds a member to a set, and returns the function that takes it out again. */
export function join<Member>(set: Set<Member>, member: Member): () => void {
  set.add(member);
  return () => void set.delete(member);
}
