/**
 * What passes between the store and its thread. The store holds named lists of records. A record's position is a whole
 * number that is unique in its list, and a list is read in the order of the positions.
 */

export const DATA_FILE = 'queues.mdb';

/** How the fault of a store begins whose folder another process has. */
export const FOLDER_IN_USE = "Stop the other Node-RED, or set the broker's Folder";

/** The lists of one account share a size limit. */
export type ListName = `${string}/${string}/${string}`;

/** The account and the kind hold no slash. */
export function listName(account: string, kind: string, name = ''): ListName {
  return `${account}/${kind}/${name}`;
}

export function partsOfName(list: ListName): { account: string; kind: string; name: string } {
  const [account, kind] = list.split('/', 2);
  return { account, kind, name: list.slice(account.length + kind.length + 2) };
}

export interface Limit {
  bytes: number;
  /** Room is made by dropping the oldest records of the largest list of the same account and kind. */
  dropOldest: boolean;
}

export interface ListSize {
  count: number;
  /** The space that its records take in the file. */
  bytes: number;
}

/** The changes of one transaction. They are flat numbers, since objects would cost more to pass than to store. */
export interface Batch {
  lists: ListName[];
  limits: Limit[];
  /** `CHANGE_FIELDS` numbers for each change. */
  changes: Float64Array;
  /** The new records, one after the other. */
  bytes: Uint8Array;
  /** The store's time. A later run never begins before it. */
  time: number;
}

/** The size of the memory that is used again for each batch. A batch with a larger record gets its own. */
export const BATCH_BUFFER_BYTES = 8 * 2 ** 20;

/** A change removes the record at `from`, adds one at `to`, or does both or neither. A list or a limit is an index. */
export const CHANGE = { fromList: 0, fromPosition: 1, toList: 2, toPosition: 3, length: 4, limit: 5 };
export const CHANGE_FIELDS = Object.keys(CHANGE).length;
export const NONE = -1;

/** What a transaction did to one list. */
export interface ListChange extends ListSize {
  /** The lowest position at which a record was added, or `Infinity`. */
  firstAdded: number;
  dropped: number;
  /** The position of the last record that was dropped, or 0. */
  droppedThrough: number;
}

/** The refusal of a record for which its account has no room. Any other refusal is a sentence for the user. */
export const OVER_LIMIT = 'over the limit';

export interface BatchResult {
  /** By the index of the change. */
  refusals: Map<number, string>;
  lists: Map<ListName, ListChange>;
}

export interface Range {
  after: number;
  until: number;
  maxCount: number;
  /** The record that passes this size is the last. */
  maxBytes: number;
}

export interface Page {
  positions: number[];
  lengths: number[];
  bytes: Uint8Array;
  /** The position of the record that follows, or `Infinity`. */
  next: number;
}

export interface StoreService {
  open(folder: string): { time: number; lists: Map<ListName, ListSize> };
  commit(batch: Batch): BatchResult | Promise<never>;
  read(list: ListName, range: Range): Page;
  /** The number of records after a position, and the position of the first of them, or `Infinity`. */
  countAfter(list: ListName, position: number): { count: number; next: number };
  close(): void;
}
