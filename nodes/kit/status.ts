import { shorten } from '../../src/values';
import type { RedStatus } from './red';

/** Four updates a second are as many as a person can read. */
const MIN_INTERVAL_MS = 250;

/** A function is called only when its text is shown, so a busy node does not format a text for each message. */
type Text = string | (() => string);

/** A node's status line, updated at most four times a second. The latest text always shows in the end. */
export class Status {
  private fill: RedStatus['fill'] = 'grey';
  private text: Text | undefined;
  private changed = false;
  private warning: string | undefined;
  private shown = '';
  private timer: NodeJS.Timeout | undefined;
  private closed = false;

  constructor(private readonly show: (status: RedStatus) => void) {}

  /** The node works. The text is its current value. */
  ok(text: Text): void {
    this.set('green', text);
  }

  /** The node has to wait. The text says what it waits for. */
  waiting(text: Text): void {
    this.set('yellow', text);
  }

  /** Stopped, or not started. */
  idle(text: Text): void {
    this.set('grey', text);
  }

  error(text: Text): void {
    this.set('red', text);
  }

  /** A fault that does not stop the node. Until it is `undefined`, it is added to every text and turns green to yellow. */
  caution(warning: string | undefined): void {
    if (warning === this.warning) return;
    this.warning = warning;
    this.set(this.fill, this.text ?? '');
  }

  close(): void {
    this.closed = true;
    clearTimeout(this.timer);
  }

  private set(fill: RedStatus['fill'], text: Text): void {
    this.fill = fill;
    this.text = text;
    this.changed = true;
    if (!this.timer && !this.closed) this.flush();
  }

  private flush(): void {
    this.timer = undefined;
    if (!this.changed) return;
    this.changed = false;
    const fill = this.warning && this.fill !== 'red' ? 'yellow' : this.fill;
    const own = typeof this.text === 'function' ? this.text() : (this.text ?? '');
    const text = [shorten(own, 100), this.warning].filter(Boolean).join(' · ');
    if (fill + text !== this.shown) this.show({ fill, shape: fill === 'green' ? 'dot' : 'ring', text });
    this.shown = fill + text;
    this.timer = setTimeout(() => this.flush(), MIN_INTERVAL_MS).unref();
  }
}
