/** The usual value at each time of day. */
import * as v from 'valibot';

export const DAY_MS = 86_400_000;
/** Half hours. Hours scored the same on NAB, and five-minute slots were too noisy. */
const SLOTS = 48;
/** The profile is the mean of about this many days, so that one odd day changes it little. */
const MEMORY_DAYS = 14;

const finite = v.pipe(v.number(), v.finite());
const perSlot = v.pipe(v.array(finite), v.length(SLOTS));

export const dailyProfileSchema = v.object({ means: perSlot, days: perSlot, slot: finite, sum: finite, count: finite });
export type DailyProfileState = v.InferOutput<typeof dailyProfileSchema>;

export class DailyProfile {
  private readonly own: DailyProfileState;

  constructor(saved?: DailyProfileState) {
    const zeros = Array<number>(SLOTS).fill(0);
    this.own = copyOf(saved ?? { means: zeros, days: zeros, slot: 0, sum: 0, count: 0 });
  }

  /** Records the value, and gives the mean of earlier days at this time of day, if there are any. */
  add(time: number, value: number): number | undefined {
    const { own } = this;
    const slot = Math.floor((time / DAY_MS) * SLOTS);
    if (slot !== own.slot) this.beginSlot(slot);
    own.sum += value;
    own.count++;
    return own.days[indexOf(slot)] ? own.means[indexOf(slot)] : undefined;
  }

  state(): DailyProfileState {
    return copyOf(this.own);
  }

  private beginSlot(slot: number): void {
    const { own } = this;
    const index = indexOf(own.slot);
    if (own.count) {
      own.days[index] = Math.min(own.days[index] + 1, MEMORY_DAYS);
      own.means[index] += (own.sum / own.count - own.means[index]) / own.days[index];
    }
    [own.slot, own.sum, own.count] = [slot, 0, 0];
  }
}

function indexOf(slot: number): number {
  return ((slot % SLOTS) + SLOTS) % SLOTS;
}

function copyOf({ means, days, slot, sum, count }: DailyProfileState): DailyProfileState {
  return { means: [...means], days: [...days], slot, sum, count };
}
