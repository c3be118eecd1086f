/** Keeps a fleet within the limits that an allocator's messages and timetable set. */
import { describeLimits, OperatorLimits, restoreTemporaryLimits } from '../../src/fleet/operator-limits';
import type { Timetable } from '../../src/fleet/timetable';
import type { Fleet } from '../../src/fleet/types';
import type { Message } from '../../src/messages';
import type { Host } from '../kit/define';

/** How often the timetable and the expiries are looked at. */
const CHECK_MS = 1000;

interface LimitOptions {
  timetable: Timetable | undefined;
  limitSeconds: number;
  dryRun: boolean;
  now(): number;
  /** The limits have changed, and with them perhaps the count that was wanted. */
  onChange(wantedBefore: number, reason: string): void;
}

export interface KeptLimits {
  /** The limits that apply now, in words. */
  readonly description: string;
  take(msg: Message): void;
  /** Applies the limits for the present time. */
  check(): void;
  close(): void;
}

export async function keepLimits(fleet: Fleet, host: Host, options: LimitOptions): Promise<KeptLimits> {
  const { timetable, limitSeconds, dryRun } = options;
  const memory = host.memory(undefined, 'limits');
  const limits = new OperatorLimits(timetable, limitSeconds, await memory.load(restoreTemporaryLimits));
  const timer = setInterval(() => kept.check(), CHECK_MS);

  const kept = {
    description: '',
    take(msg: Message) {
      limits.take(msg, options.now());
      void memory.save(limits.temporary);
      kept.check();
    },
    check() {
      if (!timetable && !kept.description && !limits.temporary.min && !limits.temporary.max) return;
      const { bootSeconds, shadow } = fleet.state();
      // A dry run may narrow only a fleet that is merely watched.
      const inForce = dryRun && !shadow ? {} : limits.at(options.now(), bootSeconds);
      const description = describeLimits(inForce);
      if (description === kept.description) return;
      const { wanted } = fleet;
      kept.description = description;
      fleet.narrow(kept, inForce);
      options.onChange(wanted, description ? `the limits are ${description}` : "the limits are the fleet's own");
    },
    close() {
      clearInterval(timer);
      fleet.narrow(kept, undefined);
    },
  };
  return kept;
}
