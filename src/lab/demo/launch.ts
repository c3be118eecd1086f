import type { Launch } from '../../fleet/providers/local-process';

export interface DemoOptions {
  bootSeconds: number;
  /** Percent of one core. */
  allowance: number;
  /** Queries per second that fill the allowance. */
  capacity: number;
}

/** How to run the demo service. Paths go by the environment, so the shell never reads them. */
export function demoLaunch({ bootSeconds, allowance, capacity }: DemoOptions): Launch {
  return {
    command: '"$DEMO_NODE" "$DEMO_SERVICE"',
    cwd: undefined,
    env: {
      DEMO_NODE: process.execPath,
      DEMO_SERVICE: require.resolve('./service'),
      BOOT_SECONDS: String(bootSeconds),
      ALLOWANCE: String(allowance),
      CAPACITY: String(capacity),
    },
  };
}
