import type { State } from '../../src/runtime/state-file';
import type { Memory } from '../kit/memory';
import { keepSaving } from '../kit/saving';

interface Revised {
  /** Changes whenever the state does. */
  readonly revision: number;
  state(): State;
}

export interface Saver {
  /** Saves now, rather than within the minute. */
  save: () => Promise<void>;
  close: () => Promise<void>;
}

/** Saves `subject` every minute in which it has changed, and at the close. */
export function keepSaved(memory: Memory, subject: Revised): Saver {
  let savedRevision = subject.revision;
  const unsaved = (): State | undefined => {
    if (subject.revision === savedRevision) return undefined;
    savedRevision = subject.revision;
    return subject.state();
  };
  return {
    async save() {
      const state = unsaved();
      if (state) await memory.save(state);
    },
    close: keepSaving(memory, unsaved),
  };
}
