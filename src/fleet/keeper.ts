import { setMaxListeners } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import { briefSeconds, reasonOf } from '../values';
import { isReady } from './probe';
import { Roster, type Member } from './roster';
import type { FleetEvent, Provider } from './types';

export interface KeeperOptions {
  max: number;
  drainSeconds: number;
  bootTimeout: number;
  healthPath: string;
}

export interface KeeperListener {
  event(event: Omit<FleetEvent, 'timestamp'>): void;
  booted(seconds: number): void;
  /** Resolves when no request is in flight on this instance. */
  drained(id: string): Promise<unknown>;
}

/** How long a provider may take over a call that starts or stops nothing. */
export const CALL_SECONDS = 30;
const LONGEST_BACK_OFF_SECONDS = 300;
/** An instance that ends after being ready this long has not failed to start, and is replaced at once. */
const STABLE_MS = 60_000;

/** Brings a provider's instances to a count: it boots, checks, drains and removes them, one look at a time. */
export class Keeper {
  readonly roster: Roster;
  private readonly closing = new AbortController();
  private failures = 0;
  private failedAt = -Infinity;

  constructor(
    private readonly provider: Provider,
    private readonly options: KeeperOptions,
    private readonly listener: KeeperListener,
  ) {
    setMaxListeners(0, this.closing.signal);
    this.roster = new Roster((event) => void (this.closed || listener.event(event)));
  }

  get closed(): boolean {
    return this.closing.signal.aborted;
  }

  /** Runs a call to the provider, which is given up after `seconds` or on `close`. */
  async call<Result>(seconds: number, action: (signal: AbortSignal) => Promise<Result>): Promise<Result> {
    this.closing.signal.throwIfAborted();
    const call = new AbortController();
    const abort = (): void => call.abort(new Error(`the provider did not answer in ${briefSeconds(seconds)}`));
    const timer = setTimeout(abort, seconds * 1000);
    this.closing.signal.addEventListener('abort', abort);
    try {
      return await new Promise((resolve, reject) => {
        call.signal.onabort = () => reject(call.signal.reason as Error);
        action(call.signal).then(resolve, reject);
      });
    } finally {
      clearTimeout(timer);
      this.closing.signal.removeEventListener('abort', abort);
    }
  }

  /** Learns what is running, and which booting instances have become ready. */
  async look(): Promise<void> {
    const { roster } = this;
    const leaving = new Set(roster.in('draining').map(({ id }) => id));
    const listed = await this.call(CALL_SECONDS, (signal) => this.provider.list(signal));
    const now = Date.now();
    // One that was removed during the call may still be in its answer.
    const lost = roster.update(
      listed.filter(({ id }) => !leaving.has(id)),
      now,
    );
    if (lost.some(({ state, since }) => state === 'booting' || now - since < STABLE_MS)) this.failed(now);
    await Promise.all(roster.in('booting').map((member) => this.check(member)));
  }

  /** Moves towards `wanted` instances, and returns whether it has asked for more. */
  async steer(wanted: number): Promise<boolean> {
    const { roster, options } = this;
    const ready = roster.in('ready');
    // Outdated instances are replaced one by one: beside a spare where `max` has room for one, else in place.
    const replacing = wanted > 0 && ready.length <= wanted && ready.some((member) => member.outdated);
    const inPlace = replacing && wanted > 1 && ready.length === options.max;
    const target = inPlace ? wanted - 1 : Math.min(options.max, wanted + Number(replacing));
    const stuck = replacing && options.max === 1;
    for (const member of roster.leavers(stuck ? 1 : roster.count - target)) void this.retire(member);

    const missing = Math.min(target - roster.count, options.max - roster.size);
    const backOff = Math.min(2 ** (this.failures - 1), LONGEST_BACK_OFF_SECONDS) * 1000;
    if (missing <= 0 || Date.now() < this.failedAt + backOff) return false;
    try {
      await this.call(options.bootTimeout, (signal) => this.provider.create(missing, signal));
      return true;
    } catch (error) {
      this.failed(Date.now());
      throw error;
    }
  }

  close(): void {
    this.closing.abort();
  }

  private failed(now: number): void {
    if (now - this.failedAt > 2 * (LONGEST_BACK_OFF_SECONDS + this.options.bootTimeout) * 1000) this.failures = 0;
    if (this.roster.in('ready').some(({ since }) => since > this.failedAt && now - since > STABLE_MS))
      this.failures = 0;
    this.failures++;
    this.failedAt = now;
  }

  private async check(member: Member): Promise<void> {
    const { healthPath, bootTimeout } = this.options;
    const ready = member.running && (member.checked || !member.url || (await isReady(member.url, healthPath)));
    const now = Date.now();
    const seconds = (now - member.since) / 1000;
    if (ready) {
      if (!member.adopted) this.listener.booted(seconds);
      this.roster.move(member, 'ready', now);
    } else if (seconds > bootTimeout) {
      this.failed(now);
      void this.retire(member, `it was not ready after ${briefSeconds(bootTimeout)}`);
    }
  }

  /** Routing stops, requests in flight finish, and then the instance goes. A removal that fails is tried again. */
  private async retire(member: Member, failure?: string): Promise<void> {
    const { drainSeconds } = this.options;
    const { id } = member;
    this.roster.move(member, 'draining', Date.now());
    await this.call(drainSeconds, () => this.listener.drained(id)).catch(() => {});
    const grace = Math.max(Math.min(1, drainSeconds), drainSeconds - (Date.now() - member.since) / 1000);
    for (let attempt = 0; !this.closed; attempt++) {
      try {
        await this.call(grace + CALL_SECONDS, (signal) => this.provider.remove(id, grace, signal));
        return this.roster.forget(member, failure);
      } catch (error) {
        if (!this.closed) this.listener.event({ event: 'failed', id, reason: `not removed: ${reasonOf(error)}` });
        const seconds = Math.min(2 ** attempt, LONGEST_BACK_OFF_SECONDS);
        await sleep(seconds * 1000, null, { signal: this.closing.signal }).catch(() => {});
      }
    }
  }
}
