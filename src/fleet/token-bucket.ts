import { monotonicSeconds } from './clock';

/** Allows `perSecond` on average, and `burst` at once. */
export class TokenBucket {
  private tokens: number;
  private filledAt = monotonicSeconds();

  constructor(private readonly rate: { perSecond: number; burst: number }) {
    this.tokens = rate.burst;
  }

  /** How many of `count` are allowed now. */
  take(count: number): number {
    const now = monotonicSeconds();
    this.tokens = Math.min(this.rate.burst, this.tokens + (now - this.filledAt) * this.rate.perSecond);
    this.filledAt = now;
    const taken = Math.min(count, Math.floor(this.tokens));
    this.tokens -= taken;
    return taken;
  }
}
