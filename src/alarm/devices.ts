/** A device sends several fields in one message. When it stops, that is one incident, and not one for each field. */
import type { AlarmList } from './alarm-list';
import type { Facts } from './conditions';

interface Device {
  /** When any of its fields last came, and when it last returned from silence, on the monotonic clock. */
  heardAt: number;
  returnedAt: number;
}

export class Devices {
  private readonly devices = new Map<string, Device>();

  constructor(private readonly list: AlarmList) {}

  /** One of the device's fields has come. */
  hear(name: string, facts: Facts, now: number): void {
    const returnedAt = this.devices.get(name)?.returnedAt ?? -Infinity;
    const wasSilent = this.list.isActive(name, 'silent');
    this.devices.set(name, { heardAt: now, returnedAt: wasSilent ? now : returnedAt });
    if (wasSilent)
      this.list.apply(name, { ...facts, kind: 'silent', active: false, since: facts.time, isDevice: true });
  }

  /** A field is not silent for the time in which its whole device was. */
  quietMsOf(name: string, fieldQuietMs: number, now: number): number {
    if (this.list.isActive(name, 'silent')) return 0;
    return Math.min(fieldQuietMs, now - (this.devices.get(name)?.returnedAt ?? -Infinity));
  }

  /**
   * A field is overdue. The device's alarm is raised instead, unless another field has come in the second half of that
   * time, or the device has returned without this field.
   */
  takeOver(name: string, facts: Facts & { lastedMs: number }, fieldHeardAt: number, now: number): boolean {
    const { heardAt = -Infinity, returnedAt = -Infinity } = this.devices.get(name) ?? {};
    if (now - heardAt < facts.lastedMs / 2 || returnedAt > fieldHeardAt) return false;
    const since = facts.time - facts.lastedMs;
    this.list.apply(name, { ...facts, kind: 'silent', active: true, since, isDevice: true });
    return true;
  }

  forget(name: string): void {
    this.devices.delete(name);
  }
}
