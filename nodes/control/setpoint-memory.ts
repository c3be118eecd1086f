import * as v from 'valibot';
import type { ControllerInput } from '../../src/control/input';
import type { Host } from '../kit/define';

const stateSchema = v.object({ version: v.literal(1), entered: v.optional(v.number()), sent: v.optional(v.number()) });

export interface SetpointMemory {
  /** Saves the setpoint of a command. A setpoint that comes with a sample is not saved, because the next sample repeats it. */
  note(input: ControllerInput): void;
  close(): Promise<void>;
}

/** Restores the setpoint that `holder` received before a deploy or a restart, unless the user has edited the setting. */
export async function rememberSetpoint(holder: { setpoint: number | undefined }, host: Host): Promise<SetpointMemory> {
  const entered = holder.setpoint;
  const memory = host.memory(undefined, 'setpoint');
  const saved = await memory.load((state) => v.parse(stateSchema, state));

  let sent = saved?.sent;
  const keep = (setpoint: number | undefined): void => {
    if (setpoint !== sent) void memory.save({ version: 1, entered, sent: (sent = setpoint) });
  };
  if (saved?.entered !== entered) keep(undefined);
  holder.setpoint = sent ?? entered;
  return {
    note({ setpoint, measurement }) {
      if (setpoint === undefined || (measurement && setpoint === sent)) return;
      keep(measurement ? undefined : setpoint);
    },
    close: () => memory.written,
  };
}
