import { isReady, type Member } from './core/member';
import type { CpuReading } from './providers/types';

/** The ready instances whose start-up is over. */
export function warmMembers(members: Member[], warmupSeconds: number, now: number): Member[] {
  return members.filter((member) => isReady(member) && now >= warmAt(member, warmupSeconds));
}

/**
 * Stores each member's reading, and returns the mean, or `undefined` if no reading is new. Requests are spread evenly,
 * so the instances with a reading represent the others. A reading's timestamp comes from a wall clock, so it is used
 * only to find repeats and a lower bound on the reading's age.
 */
export function meanCpu(
  members: Member[],
  readings: CpuReading[],
  warmupSeconds: number,
  now: { seconds: number; timestamp: number },
): number | undefined {
  const byId = new Map(readings.map((reading) => [reading.id, reading]));
  const values: number[] = [];
  let anyNew = false;
  for (const member of members.filter(isReady)) {
    const reading = byId.get(member.id);
    if (!reading) continue;
    const ageSeconds = Math.max(0, now.timestamp - reading.timestamp) / 1000;
    if (!member.reading && now.seconds - ageSeconds < warmAt(member, warmupSeconds)) continue;
    anyNew ||= reading.timestamp !== member.reading?.timestamp;
    member.reading = reading;
    values.push(reading.cpu);
  }
  return anyNew ? values.reduce((sum, value) => sum + value) / values.length : undefined;
}

function warmAt({ foundReady, since }: Member, warmupSeconds: number): number {
  return foundReady ? -Infinity : since + warmupSeconds;
}
