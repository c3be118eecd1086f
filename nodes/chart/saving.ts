import type { State } from '../../src/runtime/state-file';
import type { Memory } from '../kit/memory';
import { keepSaving } from '../kit/saving';

export interface Saver {
  /** Saves now, rather than within the minute. */
  save: () => Promise<void>;
  close: () => Promise<void>;
}

/** Saves the state of `subject` every minute in which its revision has changed, and at the close. */
export function keepSaved(memory: Memory, subject: { readonly revision: number }, state: () => State): Saver {
  let savedRevision = subject.revision;
  const unsaved = (): State | undefined => {
    if (subject.revision === savedRevision) return undefined;
    savedRevision = subject.revision;
    return state();
  };
  return {
    async save() {
      const changed = unsaved();
      if (changed) await memory.save(changed);
    },
    close: keepSaving(memory, unsaved),
  };
}
