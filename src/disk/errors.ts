import { reasonOf } from '../values';
import { DATA_FILE } from './protocol';

/** Why the disk refused something, with what to do first. */
export function adviceFor(error: unknown): string {
  const reason = reasonOf(error);
  if (/ENOSPC|EDQUOT|EFBIG|No space|quota exceeded|File too large/i.test(reason)) {
    return 'Free disk space: the disk is full';
  }
  if (/MDB_|cut off|newer version/.test(reason)) {
    return `Restore ${DATA_FILE} in the broker's Folder, or move it away: it cannot be read: ${reason}`;
  }
  return `Check the broker's Folder, and make it writable: ${reason}`;
}
