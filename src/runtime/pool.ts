/** Threads of one kind that several users share. A further thread starts only when the others are busy. */
import { Thread, type ThreadOptions } from './thread';

export class Pool<Service> {
  private readonly threads: Thread<Service>[];
  /** The thread that was used last is at the end, so that a light load needs only one thread. */
  private readonly idle: Thread<Service>[];
  private readonly waiting: ((thread: Thread<Service>) => void)[] = [];
  private users = 0;

  constructor(file: string, size: number, options?: ThreadOptions<never>) {
    this.threads = Array.from({ length: size }, () => new Thread<Service>(file, options));
    this.idle = [...this.threads];
  }

  /** Returns the function that leaves the pool. The threads end when the last user has left. */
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
