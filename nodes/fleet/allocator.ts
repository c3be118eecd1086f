import { isForAnotherFleet, readInstruction, type Instruction } from '../../src/fleet/instruction';
import { setsLimits } from '../../src/fleet/operator-limits';
import { Timetable } from '../../src/fleet/timetable';
import type { Fleet } from '../../src/fleet/types';
import { isCommand, type Message } from '../../src/messages';
import { keepDecisions } from './decisions';
import { defineNode } from '../kit/define';
import type { Send } from '../kit/red';
import { config, flag, number, text } from '../kit/settings';
import { keepLimits, type KeptLimits } from './allocator-limits';
import { fleet } from './fleet';
import { failureOf, showFleet } from './fleet-status';

const OTHER_FLEET = 'Choose the same Fleet here and in the monitor: this decision is about another fleet';

export const allocator = defineNode({
  type: 'headroom-allocator',
  summary: 'Adds instances to a fleet and removes them, draining each before it goes.',
  input: 'a decision, a count, allocate, deallocate, replace, start or stop',
  outputs: ['lifecycle events', "the instances' output"],
  settings: {
    fleet: config(fleet, { label: 'Fleet', help: 'The fleet that this node resizes.', required: true }),
    dryRun: flag({
      label: 'Dry run',
      help: 'The node reports what it would do, and changes nothing. If the fleet has no other allocator, it only watches its instances.',
    }),
    timetable: text({
      label: 'Timetable',
      help: 'Sets tighter limits for the fleet by weekday and hour. Write one rule on each line.',
      placeholder: 'weekdays 8 to 18, at least 5',
      multiline: true,
    }),
    timeZone: text({
      label: 'Time zone',
      help: 'The time zone of the timetable, such as Europe/Lisbon. Summer time is taken into account.',
      placeholder: "this machine's time zone",
    }),
    limitSeconds: number({
      label: 'Limits last',
      help: 'How long `msg.min` and `msg.max` apply, if the message has no `msg.until`.',
      unit: 's',
      default: 3600,
      above: 0,
      advanced: true,
    }),
  },
  async start({ fleet: { id, fleet, rig, restored }, dryRun, limitSeconds, ...options }, host) {
    const timetable = options.timetable ? new Timetable(options.timetable, options.timeZone) : undefined;
    let limits: KeptLimits | undefined = undefined;
    let simulatedNow: number | undefined;
    let intention: string | undefined;
    let lastDryRun = '';
    let receivesOtherFleet = false;
    const show = (): void => {
      if (receivesOtherFleet) host.status.error(OTHER_FLEET);
      else showFleet(host.status, fleet, dryRun ? (intention ?? 'no decision yet') : undefined, limits?.description);
    };
    show();

    const loadingDecisions = keepDecisions(host);
    const subscriptions = [
      fleet.onChange(show),
      fleet.onEvent(({ event, timestamp, ...instance }) => {
        if (event === 'failed') host.report(failureOf(instance));
        else show();
        host.send({ topic: event, payload: { event, ...instance }, timestamp });
      }),
      fleet.onOutput(({ id, line, ...origin }) => host.send([null, { topic: id, payload: line, ...origin }])),
      fleet.onAdjustment?.((change) => void loadingDecisions.then((loaded) => loaded.record({}, change))),
    ];
    // The fleet's first events come while these are awaited.
    await restored;
    const decisions = await loadingDecisions;
    limits = await keepLimits(fleet, host, {
      timetable,
      limitSeconds,
      dryRun,
      now: () => simulatedNow ?? Date.now(),
      onChange(from, reason) {
        host.log(`From now on ${reason}`);
        if (fleet.wanted !== from)
          decisions.record({ timestamp: simulatedNow }, { from, to: fleet.wanted, reason, dryRun });
        show();
      },
    });
    limits.check();

    /** A watched fleet is told what is wanted, so that its samples show that beside what runs. */
    const runDry = (instruction: Instruction, msg: Message, send: Send): void => {
      const { ready, booting, shadow } = fleet.state();
      const actual = ready + booting;
      const wanted = instruction.action === 'resize' ? instruction.count : instruction.action === 'stop' ? 0 : actual;
      if (shadow && instruction.action === 'start') fleet.start();
      if (shadow && instruction.action === 'resize') carryOut(instruction, fleet);
      if (wanted !== actual)
        decisions.record(msg, { from: actual, to: wanted, reason: reasonFor(instruction), dryRun });

      intention = `would ${describeInstruction(instruction)}`;
      if (lastDryRun === `${intention} ${actual}`) return;
      lastDryRun = `${intention} ${actual}`;
      send({ ...msg, topic: 'dry-run', payload: { event: 'dry-run', reason: intention, wanted, actual } });
    };

    const apply = (instruction: Instruction, msg: Message): void => {
      const from = fleet.wanted;
      carryOut(instruction, fleet);
      if (fleet.wanted === from && instruction.action !== 'replace') return;
      const { standby } = fleet.state();
      decisions.record(msg, {
        from,
        to: fleet.wanted,
        reason: reasonFor(instruction),
        ...(standby && { dryRun: true }),
      });
    };

    return {
      input(msg, send) {
        if (isCommand(msg)) return;
        if (rig.simulation && msg.fleet && typeof msg.timestamp === 'number') {
          simulatedNow = msg.timestamp;
          limits.check();
        }
        if (setsLimits(msg)) limits.take(msg);
        const isMisdirected = isForAnotherFleet(msg, id);
        if (msg.decision && isMisdirected !== receivesOtherFleet) {
          receivesOtherFleet = isMisdirected;
          if (isMisdirected) host.report(OTHER_FLEET, msg);
          show();
        }
        const instruction = isMisdirected ? undefined : readInstruction(msg, fleet, dryRun);
        if (instruction && dryRun) runDry(instruction, msg, send);
        else if (instruction) apply(instruction, msg);
        if (instruction) show();
        if (typeof msg.timestamp === 'number') rig.simulation?.proceed(msg.timestamp);
      },
      close() {
        subscriptions.forEach((unsubscribe) => unsubscribe?.());
        limits.close();
        return decisions.close();
      },
    };
  },
});

function carryOut(instruction: Instruction, fleet: Fleet): void {
  if (instruction.action === 'resize') fleet.resize(instruction.count, instruction.cause);
  else if (instruction.action === 'replace') fleet.replace(instruction.id);
  else fleet[instruction.action]();
}

function describeInstruction(instruction: Instruction): string {
  if (instruction.action === 'resize') return `resize to ${instruction.count}`;
  return instruction.action === 'replace' ? `replace ${instruction.id}` : instruction.action;
}

function reasonFor(instruction: Instruction): string {
  const stated = instruction.action === 'resize' ? instruction.cause.reason : undefined;
  return stated ?? `a message said ${describeInstruction(instruction)}`;
}
