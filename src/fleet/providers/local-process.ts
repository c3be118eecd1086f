import { spawn } from 'node:child_process';
import { once } from 'node:events';
import type { Socket } from 'node:net';
import { reasonOf, shorten } from '../../values';

/**
 * Runs the command in $1. Descriptor 3 is a pipe from Node-RED that closes when Node-RED ends, however it ends; a guard
 * in the same process group waits for that and ends the group. The trap lets the command finish after a SIGTERM.
 */
const GUARDED = `
(trap '' TERM; read -r _ <&3; kill -s TERM 0; sleep 1; kill -s KILL 0) >/dev/null 2>&1 &
exec 3<&-
trap exit TERM
eval "$1"`;

export interface Launch {
  command: string;
  cwd: string | undefined;
  env: Record<string, string>;
}

/** A shell command and all that it starts, as one process group that cannot outlive this process. */
export class LocalProcess {
  /** Also the id of its process group. */
  readonly pid: number | undefined;
  /** Why it has ended, once it has. */
  ended: string | undefined;
  private readonly gone: Promise<unknown>;
  private readonly stderr: Socket | null;
  private stopping = false;
  private killed = false;
  private complaint = '';

  constructor(private readonly launch: Launch) {
    const { command, cwd, env } = launch;
    const child = spawn('/bin/sh', ['-c', GUARDED, 'sh', command], {
      cwd,
      env: { ...process.env, ...env },
      detached: true,
      stdio: ['ignore', 'ignore', 'pipe', 'pipe'],
    });
    this.pid = child.pid;
    const [, , stderr, lifeline] = (child.stdio ?? []) as (Socket | null)[];
    this.stderr = stderr;
    for (const handle of [child, stderr, lifeline]) handle?.unref();
    lifeline?.on('error', () => {});
    stderr?.setEncoding('utf8').on('data', (text: string) => (this.complaint = (this.complaint + text).slice(-4000)));

    const exited = once(child, 'exit').then(
      ([code, signal]) => (signal ? `it was ended by ${signal}` : `it exited with code ${code}`),
      (error) => `it could not be started in ${cwd ?? '.'}: ${reasonOf(error)}`,
    );
    // What the command started may still be finishing its work, and holds the error stream until it has.
    const quiet = stderr ? once(stderr, 'close').catch(() => {}) : undefined;
    this.gone = exited.then(async (how) => {
      if (!this.stopping) this.kill();
      const patience = setTimeout(() => this.stopping || stderr?.destroy(), 200);
      await quiet;
      clearTimeout(patience);
      this.kill();
      this.ended = how + this.lastWords();
    });
  }

  /** SIGTERM, and SIGKILL after `graceSeconds`. */
  async stop(graceSeconds: number): Promise<void> {
    if (!this.stopping) this.signal('SIGTERM');
    this.stopping = true;
    const force = setTimeout(() => {
      this.kill();
      this.stderr?.destroy();
    }, graceSeconds * 1000);
    await this.gone;
    clearTimeout(force);
  }

  private kill(): void {
    this.signal('SIGKILL');
    this.killed = true;
  }

  /** The guard keeps the group's id from being used again until the group is killed. */
  private signal(signal: NodeJS.Signals): void {
    try {
      if (this.pid && !this.killed) process.kill(-this.pid, signal);
    } catch {
      // The group has ended by itself.
    }
  }

  /** The most telling line of its error stream, without the secrets that it may have been given. */
  private lastWords(): string {
    const lines = this.complaint.split('\n').filter((line) => line.trim());
    let line = lines.findLast((text) => /^\s*[\w.]*(error|exception)\b/i.test(text)) ?? lines.at(-1);
    if (!line) return '';
    const inherited = Object.entries(process.env).filter(([name]) => /pass|secret|token|key/i.test(name));
    for (const [name, value = ''] of [...Object.entries(this.launch.env), ...inherited]) {
      if (value.length > 3 && name !== 'PORT') line = line.replaceAll(value, `$${name}`);
    }
    return `: ${shorten(line.replace(/\/\/\S*@/g, '//').trim(), 200)}`;
  }
}
