import type { Instance, ProviderTraits } from '../providers/types';
import type { Member } from './member';

/** What a listing has changed. */
export interface RosterChanges {
  admitted: { member: Member; reason: string | undefined }[];
  /** These instances have disappeared, and the fleet did not remove them. */
  lost: Member[];
  /** By how many instances someone else has changed the count. */
  resizedBy: number;
}

/** What the fleet knew of its instances before a redeploy or a restart. */
export interface KnownIds {
  own: string[];
  booted: string[];
}

/** An instance that was asked for. `certain` is false if the call failed, which may have been after it took effect. */
interface Request {
  at: number;
  reason: string | undefined;
  certain: boolean;
}

/**
 * A cloud's listing can leave out an instance for a moment. This many missing instances are recognised if they come
 * back.
 */
const MAX_MISSED = 1000;

/** A fleet's instances, kept in line with what the provider lists. */
export class Roster {
  /** The provider has given its first listing. */
  listed = false;
  private readonly members = new Map<string, Member>();
  private readonly missed = new Map<string, Member>();
  private requests: Request[] = [];

  constructor(
    private readonly traits: ProviderTraits,
    private readonly known: KnownIds,
  ) {}

  /** Instances have been asked for since the last listing. */
  get expecting(): boolean {
    return this.requests.length > 0;
  }

  all(): Member[] {
    return [...this.members.values()];
  }

  get(id: string): Member | undefined {
    return this.members.get(id);
  }

  delete(id: string): void {
    this.members.delete(id);
  }

  /** Records that the next listing should show `count` more instances. */
  expect(count: number, request: Request): void {
    this.requests.push(...Array<Request>(count).fill(request));
  }

  update(instances: Instance[], now: number): RosterChanges {
    const { keepsCount } = this.traits;
    const requests = this.requests.splice(0);
    const minExpected = this.members.size + requests.filter(({ certain }) => certain).length;
    const maxExpected = this.members.size + requests.length;

    // A provider that keeps no count does not list a draining instance. That instance is kept here until its removal
    // has ended.
    const ids = new Set(instances.map(({ id }) => id));
    const missing = this.all().filter(({ id, state }) => !ids.has(id) && (keepsCount || state !== 'draining'));
    const placeholders = missing.filter(({ provisional, state }) => provisional && state !== 'draining');
    const lost = missing.filter((member) => !placeholders.includes(member));
    for (const member of missing) this.miss(member);

    const admitted: RosterChanges['admitted'] = [];
    let unrequested = 0;
    for (const instance of instances) {
      let member = this.members.get(instance.id);
      if (member?.state === 'draining') continue;
      if (member) Object.assign(member, instance);
      else {
        const earlier = this.missed.get(instance.id) ?? placeholders.shift();
        const request = earlier ? undefined : requests.shift();
        member = this.admit(instance, now, earlier, request);
        if (!earlier?.provisional) admitted.push({ member, reason: request?.reason });
        if (!earlier && !request) unrequested++;
      }
      if (!instance.ended) continue;
      this.members.delete(member.id);
      lost.push(member);
    }

    this.listed = true;
    const recounted = Math.max(0, instances.length - maxExpected) + Math.min(0, instances.length - minExpected);
    return { admitted, lost, resizedBy: keepsCount ? recounted : unrequested };
  }

  private miss(member: Member): void {
    this.members.delete(member.id);
    if (member.provisional) return;
    this.missed.set(member.id, member);
    const [oldest] = this.missed.keys();
    if (this.missed.size > MAX_MISSED) this.missed.delete(oldest);
  }

  /** An instance that takes the place of a provisional one has been booting since that was asked for. */
  private admit(instance: Instance, now: number, earlier: Member | undefined, request: Request | undefined): Member {
    const { id, ageSeconds = 0, foreign } = instance;
    const { healedBy } = this.traits;
    const wasKnown = (ids: string[]): boolean => !this.listed && ids.includes(id);
    const isRequested = !!request || !!earlier?.own || wasKnown(this.known.own);
    const member: Member = {
      ...instance,
      state: 'booting',
      since: now,
      bornAt: earlier?.bornAt ?? request?.at ?? now - ageSeconds,
      origin: earlier?.origin ?? (request ? 'requested' : this.listed ? 'appeared' : 'found'),
      own: healedBy === 'fleet' ? !foreign : healedBy === 'shared' && isRequested,
      wasChecked: false,
      booted: earlier?.booted ?? wasKnown(this.known.booted),
      proven: false,
    };
    this.missed.delete(id);
    this.members.set(id, member);
    return member;
  }
}
