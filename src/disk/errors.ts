import { reasonOf } from '../values';

/** Why the disk refused something, with what to do first. */
export function adviceFor(error: unknown): string {
  const reason = reasonOf(error);
  if (/ENOSPC|EDQUOT|EFBIG|No space|quota exceeded|File too large/i.test(reason)) {
    return 'Free disk space: the disk is full';
  }
  return `Check the broker's Folder, and make it writable: ${reason}`;
}
