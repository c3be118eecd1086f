/** The highest count that was asked for within a window of time. */
export class Stabilization {
  /** The requests that can still be the highest: oldest and highest first. */
  private requests: { timestamp: number; count: number }[] = [];

  constructor(private readonly seconds: number) {}

  /** Adds a request, and returns the highest. If the clock has gone back, requests that are now in the future are dropped. */
  highest(timestamp: number, count: number): number {
    const isCurrent = (age: number): boolean => age >= 0 && age < this.seconds * 1000;
    this.requests = this.requests.filter((old) => old.count > count && isCurrent(timestamp - old.timestamp));
    this.requests.push({ timestamp, count });
    return this.requests[0].count;
  }
}
