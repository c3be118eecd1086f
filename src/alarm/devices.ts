/** A device sends several fields in one message. When it stops, that is one incident, and not one for each field. */
import type { AlarmList } from './alarm-list';
import type { AlarmDetails } from './conditions';

interface Device {
  /** When any field last arrived, and when the device last returned from silence. Both use the monotonic clock. */
  lastSampleAt: number;
  returnedAt: number;
}

export class Devices {
  private readonly devices = new Map<string, Device>();

  constructor(private readonly list: AlarmList) {}

  /** One of the device's fields has come. */
  recordField(name: string, details: AlarmDetails, now: number): void {
    const returnedAt = this.devices.get(name)?.returnedAt ?? -Infinity;
    const wasSilent = this.list.isActive(name, 'silent');
    this.devices.set(name, { lastSampleAt: now, returnedAt: wasSilent ? now : returnedAt });
    if (wasSilent)
      this.list.apply(name, { ...details, kind: 'silent', active: false, since: details.time, isDevice: true });
  }

  /** How long a field has been silent. The time in which its whole device was silent does not count. */
  quietMsOf(name: string, fieldQuietMs: number, now: number): number {
    if (this.list.isActive(name, 'silent')) return 0;
    return Math.min(fieldQuietMs, now - (this.devices.get(name)?.returnedAt ?? -Infinity));
  }

  /**
   * Call this when a field is overdue. It raises the device's alarm instead of the field's, and returns true. It does not
   * do so if another field arrived in the second half of the silence, or if the device has returned without this field.
   */
  raiseForDevice(
    name: string,
    details: AlarmDetails & { lastedMs: number },
    fieldSampleAt: number,
    now: number,
  ): boolean {
    const { lastSampleAt = -Infinity, returnedAt = -Infinity } = this.devices.get(name) ?? {};
    if (now - lastSampleAt < details.lastedMs / 2 || returnedAt > fieldSampleAt) return false;
    const since = details.time - details.lastedMs;
    this.list.apply(name, { ...details, kind: 'silent', active: true, since, isDevice: true });
    return true;
  }

  forget(name: string): void {
    this.devices.delete(name);
  }
}
