import { readFileSync, statSync } from 'node:fs';
import { serve, transferring } from '../../runtime/serve';
import { checkSize } from './limits';
import { parseTrace, type Trace, type TraceOptions } from './parse';
import { previewTrace } from './preview';
import type { Preview } from './preview-types';

/** CSV text, its bytes or its file. */
export type CsvSource = string | Uint8Array | { file: string };

function textOf(source: CsvSource): string {
  if (typeof source === 'string') return source;
  if (source instanceof Uint8Array) return new TextDecoder().decode(source);
  const stats = statSync(source.file, { throwIfNoEntry: false });
  if (!stats?.isFile())
    throw new Error(`Correct the CSV file's path, or pick it again: there is no file ${source.file}`);
  checkSize(stats.size);
  return textOf(readFileSync(source.file));
}

export class TraceService {
  private readonly slices: unknown[][] = [];

  /** An array comes in slices, before `parse` is called without a source. */
  append(slice: unknown[]): void {
    this.slices.push(slice);
  }

  parse(source: CsvSource | undefined, options: TraceOptions): Trace {
    const trace = parseTrace(source === undefined ? this.slices.flat() : textOf(source), options);
    return transferring(trace, [trace.times.buffer, trace.levels.buffer]);
  }

  preview(source: CsvSource, options: TraceOptions): Preview {
    return previewTrace(textOf(source), options);
  }
}

serve(() => new TraceService());
