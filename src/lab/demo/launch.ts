import type { Launch } from '../../fleet/providers/local-process';

/** `allowance` is in percent of one core, and `capacity` is the queries per second that fill it. */
export function demoService(bootSeconds: number, allowance: number, capacity: number, work: 'cpu' | 'io'): Launch {
  return launch(require.resolve('./service'), {
    BOOT_SECONDS: `${bootSeconds}`,
    ALLOWANCE: `${allowance}`,
    CAPACITY: `${capacity}`,
    ...(work === 'io' && { IO_BOUND: '1' }),
  });
}

export function demoWorker(url: string, queue: string): Launch {
  return launch(require.resolve('./queue-worker'), { DEMO_URL: url, DEMO_QUEUE: queue });
}

/** Paths are passed in the environment, so the shell never reads them. */
function launch(script: string, env: Record<string, string>): Launch {
  return {
    command: '"$DEMO_NODE" "$DEMO_SCRIPT"',
    cwd: undefined,
    env: { ...env, DEMO_NODE: process.execPath, DEMO_SCRIPT: script },
  };
}
