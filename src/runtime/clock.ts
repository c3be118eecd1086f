/** The real clock, for logic that is given its clock. All values are milliseconds. */
export const systemClock = {
  now: (): number => performance.now(),
  timeOfDay: (): number => Date.now(),
  after(milliseconds: number, action: () => void): () => void {
    const timer = setTimeout(action, milliseconds);
    return () => clearTimeout(timer);
  },
};
