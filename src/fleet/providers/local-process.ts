import { spawn } from 'node:child_process';
import { once } from 'node:events';
import type { Socket } from 'node:net';
import { reasonOf } from '../../values';
import type { OutputLine } from '../types';
import { InstanceOutput, redactor } from './instance-output';

/**
 * Runs the command in $1. Descriptor 3 is a pipe from Node-RED that closes when Node-RED ends, however it ends; a guard
 * in the same process group waits for that and ends the group. It is no child of the shell, or a `wait` in the command
 * would never end. The trap lets the command finish after a SIGTERM.
 */
const GUARDED = `
(trap '' TERM; (read -r _ <&3; kill -s TERM 0; sleep 1; kill -s KILL 0) >/dev/null 2>&1 &)
exec 3<&-
trap exit TERM
eval "$1"`;

/** A process that prints more than this many characters in this time is made to wait, which spares the event loop. */
const FLOOD = { length: 1_000_000, milliseconds: 100 };
/** How long the output of a command that has ended is waited for. A daemon that it has left behind may hold it open. */
const LAST_OUTPUT_MS = 1000;

export interface Launch {
  command: string;
  cwd: string | undefined;
  env: Record<string, string>;
  /** The variables of `env` that are to be kept out of the output, beside those that are named like secrets. */
  secretNames?: string[];
}

/** A shell command and all that it starts, as one process group that cannot outlive this process. */
export class LocalProcess {
  /** Also the id of its process group. */
  readonly pid: number | undefined;
  /** This is set a moment before `ended`, which also needs the last of the output. */
  hasExited = false;
  /** Why it has ended, once it has. */
  ended: string | undefined;
  readonly gone: Promise<void>;
  private readonly streams: Socket[];
  private stopping = false;
  private killed = false;

  constructor({ command, cwd, env: own, secretNames }: Launch, onOutput: (line: Omit<OutputLine, 'id'>) => void) {
    const env = { ...process.env, ...own };
    const child = spawn('/bin/sh', ['-c', GUARDED, 'sh', command], {
      cwd,
      env,
      detached: true,
      stdio: ['ignore', 'pipe', 'pipe', 'pipe'],
    });
    this.pid = child.pid;
    const [, stdout, stderr, lifeline] = (child.stdio ?? []) as (Socket | null)[];
    for (const handle of [child, stdout, stderr, lifeline]) handle?.unref();
    lifeline?.on('error', () => {});

    const output = new InstanceOutput(redactor(env, secretNames), onOutput);
    this.streams = stdout && stderr ? [stdout, stderr] : [];
    for (const stream of this.streams)
      read(stream, (text) => output.write(stream === stdout ? 'stdout' : 'stderr', text));

    const exited = once(child, 'exit').then(
      ([code, signal]) => (signal ? `it was ended by ${signal}` : `it exited with code ${code}`),
      (error) => `it could not be started in ${cwd ?? '.'}: ${reasonOf(error)}`,
    );
    // What the command started may still be finishing its work, and holds the output open until it has.
    const outputClosed = Promise.allSettled(this.streams.map((stream) => once(stream, 'close')));
    this.gone = exited.then(async (how) => {
      this.hasExited = true;
      if (!this.stopping) this.kill();
      const timeout = setTimeout(() => this.stopping || this.closeOutput(), LAST_OUTPUT_MS);
      await outputClosed;
      clearTimeout(timeout);
      this.kill();
      this.ended = [how, output.end()].filter(Boolean).join(': ');
    });
  }

  /** SIGTERM, and SIGKILL after `graceSeconds`. */
  async stop(graceSeconds: number): Promise<void> {
    if (!this.stopping) this.signal('SIGTERM');
    // One that is suspended sees the signal only when it runs again.
    this.signal('SIGCONT');
    this.stopping = true;
    const force = setTimeout(() => {
      this.kill();
      this.closeOutput();
    }, graceSeconds * 1000);
    await this.gone;
    clearTimeout(force);
  }

  private closeOutput(): void {
    for (const stream of this.streams) stream.destroy();
  }

  private kill(): void {
    this.signal('SIGKILL');
    this.killed = true;
  }

  /** The guard process keeps the group's id from being used again until the group is killed. */
  private signal(signal: NodeJS.Signals): void {
    try {
      if (this.pid && !this.killed) process.kill(-this.pid, signal);
    } catch {
      // The group has ended by itself.
    }
  }
}

function read(stream: Socket, onText: (text: string) => void): void {
  let length = 0;
  let since = performance.now();
  stream.setEncoding('utf8').on('data', (text: string) => {
    onText(text);
    length += text.length;
    if (length < FLOOD.length) return;
    const early = since + FLOOD.milliseconds - performance.now();
    length = 0;
    since = performance.now() + Math.max(0, early);
    if (early <= 0) return;
    stream.pause();
    setTimeout(() => stream.resume(), early).unref();
  });
}
