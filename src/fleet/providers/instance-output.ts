import { shorten } from '../../values';
import { LAST_LINES } from '../output-log';
import { TokenBucket } from '../token-bucket';
import type { OutputLine } from '../types';

type Line = Omit<OutputLine, 'id'>;

/** In lines, for one instance. The burst is enough for a talkative start-up. */
const RATE = { perSecond: 20, burst: 200 };
const FLUSH_MS = 100;
/** In characters. Only the end of a larger output is read, so that a flood of output costs little. */
const MAX_BUFFER_LENGTH = 64 * 1024;
const MAX_LINE_LENGTH = 1000;

const SECRET_NAME = /pass|secret|token|key|credential/i;
/** A shorter value is no secret, and would be found in every other line. */
const MIN_SECRET_LENGTH = 4;

/** Gives a function that puts `$NAME` for each secret: a variable that is named like one, or is among `secretNames`. */
export function redactor(
  env: Record<string, string | undefined>,
  secretNames: string[] = [],
): (line: string) => string {
  const secrets = Object.entries(env)
    .filter(([name]) => SECRET_NAME.test(name) || secretNames.includes(name))
    .flatMap(([name, value = '']) => value.split(/\r?\n/).map((part) => ({ name, part })))
    .filter(({ part }) => part.length >= MIN_SECRET_LENGTH)
    .sort((a, b) => b.part.length - a.part.length);
  const withoutSecrets = (line: string): string =>
    secrets.reduce((text, { name, part }) => text.replaceAll(part, () => `$${name}`), line);
  return (line) => withoutSecrets(line).replace(/:\/\/\S{1,500}@/g, '://');
}

/** Splits an instance's output into lines, and limits their rate. If there are too many lines, the newest are kept. */
export class InstanceOutput {
  private readonly buffers = { stdout: '', stderr: '' };
  private readonly bucket = new TokenBucket(RATE);
  private queue: Line[] = [];
  private lastErrors: string[] = [];
  private skipped = false;
  private timer: NodeJS.Timeout | undefined;

  constructor(
    private readonly redact: (line: string) => string,
    private readonly emit: (line: Line) => void,
  ) {}

  write(stream: Line['stream'], text: string): void {
    let buffer = this.buffers[stream] + text;
    if (buffer.length > MAX_BUFFER_LENGTH) {
      const cut = buffer.length - MAX_BUFFER_LENGTH / 2;
      const lineBreak = buffer.indexOf('\n', cut);
      buffer = buffer.slice(lineBreak < 0 ? cut : lineBreak + 1);
      this.skipped = true;
    }
    this.buffers[stream] = buffer;
    this.timer ??= setTimeout(() => this.flush(), FLUSH_MS).unref();
  }

  /** Sends the last lines without the rate limit, and returns the line of stderr that best explains a failure. */
  end(): string | undefined {
    clearTimeout(this.timer);
    this.buffers.stdout += '\n';
    this.buffers.stderr += '\n';
    this.split();
    this.keepLast(LAST_LINES + this.bucket.take(this.queue.length));
    this.send(this.queue.length);

    const line =
      this.lastErrors.findLast((text) => /^\s*[\w.]*(error|exception)\b/i.test(text)) ?? this.lastErrors.at(-1);
    return line && shorten(this.redact(line).trim(), 200);
  }

  private flush(): void {
    this.split();
    this.keepLast(RATE.burst);
    this.send(this.bucket.take(this.queue.length));
    this.timer = this.queue.length ? setTimeout(() => this.flush(), FLUSH_MS).unref() : undefined;
  }

  private split(): void {
    for (const stream of ['stdout', 'stderr'] as const) {
      const parts = this.buffers[stream].split(/\r?\n|\r/);
      this.buffers[stream] = parts.pop()!;
      const lines = parts.filter((line) => line.trim()).slice(-RATE.burst - 1);
      this.queue.push(...lines.map((line) => ({ stream, line })));
      if (stream === 'stderr') this.lastErrors = [...this.lastErrors, ...lines].slice(-2 * LAST_LINES);
    }
  }

  private keepLast(count: number): void {
    this.skipped ||= this.queue.length > count;
    this.queue = this.queue.slice(-count);
  }

  private send(count: number): void {
    for (const { stream, line } of this.queue.splice(0, count)) {
      this.emit({ stream, line: shorten(this.redact(line), MAX_LINE_LENGTH), ...(this.skipped && { skipped: true }) });
      this.skipped = false;
    }
  }
}
