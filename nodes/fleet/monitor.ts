/** What the monitors share. */
import type { Fleet } from '../../src/fleet/types';
import { isCommand, type FleetSample } from '../../src/messages';
import type { Behaviour, Host } from '../kit/define';
import { number, type Setting } from '../kit/settings';

export function intervalSetting(seconds: number): Setting<number> {
  return number({
    label: 'Interval',
    help: 'The time between samples, which is simulated time for a simulated fleet. With 0, the node samples only when a message arrives.',
    unit: 's',
    default: seconds,
    min: 0,
  });
}

/** Sends a sample at each interval and for each input. `present` shows it in the status, and gives what is to be sent. */
export function passSamples(
  source: Pick<Fleet, 'sample' | 'watch'>,
  interval: number,
  host: Host,
  present: (sample: FleetSample) => FleetSample,
): { input: Behaviour['input']; close: () => void } {
  const { status } = host;
  let failure = '';
  status.idle('no sample yet');
  const watcher = {
    sample(sample: FleetSample) {
      failure = '';
      host.send(present(sample));
    },
    waiting: (reason: string) => status.waiting(reason),
    failed({ message }: Error) {
      if (message !== failure) host.report((failure = message));
    },
  };

  return {
    async input(msg, send) {
      if (isCommand(msg)) return;
      const sample = await source.sample();
      if (sample) send(Object.assign(msg, present(sample)));
      else status.waiting('no new reading');
    },
    close: interval ? source.watch(interval, watcher) : () => {},
  };
}
