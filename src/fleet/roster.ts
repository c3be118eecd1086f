import type { InstanceState } from '../messages';
import type { FleetEvent, Instance, Reading } from './types';

export interface Member extends Instance {
  state: InstanceState;
  /** When it entered its state. */
  since: number;
  /** It was running before this fleet first looked, or has been ready before: its boot tells nothing. */
  adopted: boolean;
  reading?: Reading;
}

/** A fleet's instances and their states, kept in line with what the provider lists. It does no I/O. */
export class Roster {
  private readonly members = new Map<string, Member>();
  /** The provider has been heard from. */
  known = false;

  constructor(private readonly announce: (event: Omit<FleetEvent, 'timestamp'>) => void) {}

  get size(): number {
    return this.members.size;
  }

  /** Ready plus booting. */
  get count(): number {
    return this.size - this.in('draining').length;
  }

  all(): Member[] {
    return [...this.members.values()];
  }

  in(state: InstanceState): Member[] {
    return this.all().filter((member) => member.state === state);
  }

  /** Takes in a listing, and returns the members that have gone without being removed. */
  update(listed: Instance[], now: number): Member[] {
    const byId = new Map(listed.map((instance) => [instance.id, instance]));
    const missing = this.all().filter(({ id, state }) => state !== 'draining' && !byId.has(id));
    const placeholders = missing.filter((member) => member.provisional);
    const lost = missing.filter((member) => !member.provisional);
    for (const { id } of missing) this.members.delete(id);

    for (const instance of listed) {
      const member = this.members.get(instance.id) ?? this.admit(instance, placeholders.shift(), now);
      if (member.state === 'draining') continue;
      Object.assign(member, instance);
      if (instance.ended) lost.push(member);
      else if (member.state === 'ready' && !instance.running) this.move(member, 'booting', now, 'no longer ready');
    }
    for (const member of lost) this.forget(member, member.ended ?? 'it is gone, though this fleet did not remove it');
    this.known = true;
    return lost;
  }

  move(member: Member, state: InstanceState, now: number, reason?: string): void {
    member.adopted ||= member.state === 'ready';
    Object.assign(member, { state, since: now, reading: undefined });
    this.announce({ event: state, id: member.id, reason });
  }

  /** With a `failure`, it did not leave as asked. */
  forget({ id }: Member, failure?: string): void {
    this.members.delete(id);
    this.announce({ event: failure ? 'failed' : 'removed', id, reason: failure });
  }

  /** Who should go first: the newest that boot, then the outdated, then the least loaded. */
  leavers(count: number): Member[] {
    const load = (member: Member): number => (member.outdated ? -1 : (member.reading?.cpu ?? 0));
    const booting = this.in('booting').sort(
      (a, b) => Number(!!b.provisional) - Number(!!a.provisional) || b.since - a.since,
    );
    const ready = this.in('ready').sort((a, b) => load(a) - load(b) || b.since - a.since);
    return [...booting, ...ready].slice(0, Math.max(0, count));
  }

  /** An instance that takes the place of a provisional one has been booting since that was asked for. */
  private admit(instance: Instance, placeholder: Member | undefined, now: number): Member {
    const member: Member = { ...instance, state: 'booting', since: placeholder?.since ?? now, adopted: !this.known };
    this.members.set(member.id, member);
    if (!placeholder && !(member.adopted && member.running)) this.announce({ event: 'booting', id: member.id });
    return member;
  }
}
