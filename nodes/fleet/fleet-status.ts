import type { Fleet, FleetEvent } from '../../src/fleet/types';
import type { FleetSample, FleetState } from '../../src/messages';
import { brief, shorten } from '../../src/values';
import type { Status } from '../kit/status';

/** A status is cut at 100 characters, and the ready count is to show too. The log has the whole text. */
const WARNING_LENGTH = 86;

const STANDBY = {
  elsewhere: 'standby: another Node-RED holds the lock',
  acquiring: 'standby: taking the lock',
  unreachable: "standby: the lock's broker cannot be reached",
};

/** Green only while instances are ready and nothing is wrong. `intention` is what a dry run would do. */
export function showFleet(status: Status, fleet: Fleet, intention?: string, limits?: string): void {
  const state = fleet.state();
  const isCounting = fleet.isCounting && !state.ready && !state.warning;
  const counts = (isCounting ? 'looking for instances' : countsOf(state)) + (limits ? ` (${limits})` : '');
  if (state.warning) status.waiting(`${shorten(state.warning, WARNING_LENGTH)} · ${counts}`);
  else if (!fleet.started) status.idle('stopped: send start');
  else if (state.standby) status.waiting(`${STANDBY[state.standby]} · ${counts}`);
  else if (intention) status.waiting(`dry run: ${intention} · ${counts}`);
  else if (state.ready) status.ok(counts);
  else if (fleet.wanted || isCounting) status.waiting(counts);
  else status.idle(counts);
}

export function showSample(status: Status, { payload, fleet }: FleetSample): void {
  const { ready, wanted, stopped, warning, cpuStale } = fleet;
  if (warning) status.waiting(warning);
  else if (stopped) status.idle('the fleet is stopped');
  else if (!ready && wanted === 0) status.idle('the fleet is empty');
  else if (!ready) status.waiting('no instance is ready');
  else if (cpuStale) status.waiting(`no new reading on ${ready} ready`);
  else status.ok(() => `${brief(payload)} % on ${ready} ready`);
}

export function failureOf({ id, reason = 'failed' }: Pick<FleetEvent, 'id' | 'reason'>): string {
  // Advice begins with a capital, and comes first.
  if (id && /^[A-Z][a-z]+ /.test(reason)) return `${reason} (${id})`;
  return id ? `${id}: ${reason}` : reason;
}

function countsOf({ ready, booting, unhealthy = 0, draining }: FleetState): string {
  const others = Object.entries({ booting: booting - unhealthy, unhealthy, draining }).filter(([, count]) => count);
  return [`${ready} ready`, ...others.map(([state, count]) => `${count} ${state}`)].join(', ');
}
