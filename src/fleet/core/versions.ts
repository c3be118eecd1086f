/** Which version of the settings is known to work, and which has failed. This outlives a redeploy and a restart. */
import type { Version } from '../providers/types';

export interface VersionRecord {
  /** The version that passed its trial last, and before it the version that it replaced. */
  proven: Version[];
  /** The version of the current settings, if it has failed. */
  rejected?: { id: string; reason: string };
  /** For how long the last proven version has served, counted until it is established. */
  servedSeconds: number;
}

/**
 * How far the version of the current settings has come. `trial`: it has yet to replace the proven version. `serving`: it
 * has done so, and the fleet can go back. `stopped`: it has failed, and the fleet runs the proven version.
 */
export type Stage = 'trial' | 'serving' | 'stopped';

/** After an hour of service, a failure is more likely to have another cause than the version. */
const ESTABLISHED_SECONDS = 3600;
/** The time served is recorded in steps of this many seconds, so that the state is seldom written. */
const RECORDED_STEP_SECONDS = 300;

export class Versions {
  private proven: Version[];
  private rejected: VersionRecord['rejected'];
  private servedSeconds: number;
  private current: string | undefined;

  constructor(record: VersionRecord = { proven: [], servedSeconds: 0 }) {
    ({ proven: this.proven, rejected: this.rejected, servedSeconds: this.servedSeconds } = record);
  }

  /** The last proven version that is not the current one. */
  get fallback(): Version | undefined {
    return this.current === undefined ? undefined : this.proven.findLast(({ id }) => id !== this.current);
  }

  /** `undefined` while there is nothing to fall back on. */
  get stage(): Stage | undefined {
    if (!this.fallback) return undefined;
    if (this.rejected) return 'stopped';
    return this.proven.at(-1)?.id === this.current ? 'serving' : 'trial';
  }

  /** Why the current version has failed. */
  get rejection(): string | undefined {
    return this.stage === 'stopped' ? this.rejected?.reason : undefined;
  }

  /** The current version has served for so long that it takes more evidence to reject it. */
  get isEstablished(): boolean {
    return this.stage === 'serving' && this.servedSeconds >= ESTABLISHED_SECONDS;
  }

  get anyProven(): boolean {
    return this.proven.length > 0;
  }

  record(): VersionRecord {
    const { proven, rejected, servedSeconds } = this;
    return { proven, rejected, servedSeconds: servedSeconds - (servedSeconds % RECORDED_STEP_SECONDS) };
  }

  /** Sets the version of the current settings. An edit of the settings ends a rejection, but a redeploy alone does not. */
  setCurrent(id: string | undefined): void {
    this.current = id;
    if (this.rejected?.id !== id) this.rejected = undefined;
  }

  prove(version: Version): void {
    const last = this.proven.at(-1);
    if (last?.id === version.id) return;
    this.proven = last ? [last, version] : [version];
    this.servedSeconds = 0;
  }

  /** Adds to the time for which the current version has served. */
  serve(seconds: number): void {
    if (this.stage === 'serving') this.servedSeconds = Math.min(this.servedSeconds + seconds, ESTABLISHED_SECONDS);
  }

  /** Does nothing unless there is a version to fall back on. */
  reject(reason: string): void {
    const { fallback, current, rejected } = this;
    if (!fallback || current === undefined || rejected) return;
    this.proven = [fallback];
    this.rejected = { id: current, reason };
  }

  /** Gives the rejected version another trial. */
  retry(): void {
    this.rejected = undefined;
  }
}
