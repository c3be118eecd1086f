/** Threads of one kind that several users share. One starts only when the others are busy. */
import { Thread, type ThreadOptions } from './thread';

export class Pool<Service> {
  private readonly threads: Thread<Service>[];
  /** The one used last is at the end, so that a light load keeps to one thread. */
  private readonly idle: Thread<Service>[];
  private readonly waiting: ((thread: Thread<Service>) => void)[] = [];
  private users = 0;

  constructor(file: string, size: number, options?: ThreadOptions<never>) {
    this.threads = Array.from({ length: size }, () => new Thread<Service>(file, options));
    this.idle = [...this.threads];
  }

  /** The function returned leaves the pool, and the last user to leave ends the threads. */
  join(): () => Promise<unknown> {
    this.users++;
    return () => Promise.all(--this.users ? [] : this.threads.map((thread) => thread.terminate()));
  }

  /** Gives `use` a thread to itself, as soon as one is free. */
  async run<Result>(use: (thread: Thread<Service>) => Promise<Result>): Promise<Result> {
    const thread = this.idle.pop() ?? (await new Promise<Thread<Service>>((resolve) => this.waiting.push(resolve)));
    try {
      return await use(thread);
    } finally {
      const next = this.waiting.shift();
      if (next) next(thread);
      else this.idle.push(thread);
    }
  }
}
