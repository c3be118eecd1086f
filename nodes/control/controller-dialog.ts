/** Tells a controller's dialog which setpoint and gains are in use, because messages can replace the entered values. */
import { isDeepStrictEqual } from 'node:util';
import type { Commands } from '../../src/control/commands';
import type { Controller } from '../../src/control/controller';
import { GAIN_NAMES } from '../../src/control/input';
import type { Host } from '../kit/define';

/** A query gives `null` if every topic uses the entered values. */
export function answerDialog(controller: Controller, entered: Commands, host: Host, reverted: () => void): void {
  const groups: Record<string, string[]> = {
    setpoint: ['setpoint'],
    ...(entered.kp !== undefined && { gains: GAIN_NAMES }),
  };
  for (const [group, names] of Object.entries(groups)) {
    const pick = (commands: Commands): object =>
      Object.fromEntries(names.map((name) => [name, commands[name as keyof Commands]]));
    host.query(group, () => {
      const topics = controller.topics.map((topic) => ({ topic, values: pick(controller.commandsOf(topic)) }));
      if (topics.every(({ values }) => isDeepStrictEqual(values, pick(entered)))) return null;
      const isUniform = topics.every(({ values }) => isDeepStrictEqual(values, topics[0].values));
      return { entered: pick(entered), ...(isUniform ? { [group]: topics[0].values } : { topics }) };
    });
    host.action(`forget-${group}`, () => {
      controller.revert(names);
      reverted();
    });
  }
}
