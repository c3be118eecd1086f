/** The status and the metrics of a controller's loops. */
import type { Commands } from '../../src/control/commands';
import type { Controller, TopicAction } from '../../src/control/controller';
import type { Control } from '../../src/messages';
import type { Labels, Metric } from '../../src/runtime/metrics';
import { brief, shorten } from '../../src/values';
import type { Status } from '../kit/status';
import { controllerMetrics } from './metrics';

export const NO_GAINS = "no gains: enter Kp, Ki or Kd, or wire a tuner's second output here";
const MAX_TOPIC_LENGTH = 40;

export function progress({ measured, setpoint }: Control, output: number): string {
  return `${brief(measured)} of ${brief(setpoint)} → ${brief(output)}`;
}

export function readiness(setpoint: number | undefined): string {
  return setpoint === undefined ? 'waiting for a setpoint' : `setpoint ${brief(setpoint)}, waiting for a sample`;
}

/** Puts the topic before a text. `others` is the number of further topics that have the same problem. */
export function about(topic: string, text: string, others = 0): string {
  const name = [shorten(topic, MAX_TOPIC_LENGTH), others && `and ${others} more`].filter(Boolean).join(' ');
  return name ? `${name}: ${text}` : text;
}

export function topicOf(topic: string): { topic?: string } {
  return topic ? { topic } : {};
}

/** Whether the controller needs gains and all of them are 0, so that its output cannot change. */
export function isUntuned({ kp, ki, kd }: Commands, takesGains: boolean): boolean {
  return takesGains && !kp && !ki && !kd;
}

/** Shows a loop that has failed or stalled. If there is none, it shows the loop that acted last. */
export class ControllerStatus {
  /** By topic, the last action that had an output. */
  private readonly sent = new Map<string, TopicAction>();
  private readonly failed = new Set<string>();
  private readonly stalled = new Set<string>();

  constructor(
    private readonly controller: Controller,
    private readonly status: Status,
    private readonly takesGains: boolean,
  ) {}

  hasFailed(topic: string): boolean {
    return this.failed.has(topic);
  }

  note(action: TopicAction): void {
    const { topic } = action;
    const condition = this.controller.conditionOf(topic);
    const kind = condition?.kind;
    if (!kind || kind === 'tuning') this.sent.delete(topic);
    else if (action.output !== undefined) this.sent.set(topic, action);
    const hasFailed = condition?.kind === 'manual' ? condition.failure : kind === 'failed';
    this.failed[hasFailed ? 'add' : 'delete'](topic);
    this.stalled[kind === 'stalled' ? 'add' : 'delete'](topic);
  }

  show(latest: string): void {
    const { controller, status } = this;
    const faulty = this.failed.size ? this.failed : this.stalled;
    const [topic = controller.has(latest) ? latest : controller.topics[0]] = faulty;
    const condition = controller.conditionOf(topic)!;
    const commands = controller.commandsOf(topic);
    const { output, control, held } = this.sent.get(topic) ?? {};
    const named = (text: string): string =>
      controller.size > 1 ? about(topic, text, Math.max(0, faulty.size - 1)) : text;

    if (condition.kind === 'failed') status.error(named(condition.text));
    else if (condition.kind === 'stalled') status.waiting(named(condition.text));
    else if (condition.kind === 'skipping') status.waiting(named(`skipped a reading: ${condition.text}`));
    else if (condition.kind === 'tuning') status.waiting(named('the tuner is in charge'));
    else if (condition.kind === 'probing')
      status.waiting(named(`the sensor is silent: testing it with output ${brief(output!)}`));
    else if (condition.kind === 'manual' && condition.failure)
      status.error(named(`${condition.failure}, in manual mode`));
    else if (condition.kind === 'manual')
      status.waiting(named(`manual${output === undefined ? '' : ` at ${brief(output)}`}: send enable 1 to resume`));
    else if (isUntuned(commands, this.takesGains)) status.waiting(named(NO_GAINS));
    else if (condition.kind === 'waiting' || control?.measured == null)
      status.waiting(named(readiness(commands.setpoint)));
    else if (held) status.waiting(named(`the output stays at ${brief(output!)}: ${held}`));
    else status.ok(() => named(progress({ ...control, setpoint: commands.setpoint ?? control.setpoint }, output!)));
  }

  /** With several loops, each figure has the label `topic`. */
  metrics(): Metric[] {
    const { controller } = this;
    return controller.topics.flatMap((topic) => {
      const labels: Labels = controller.size > 1 ? { topic } : {};
      const { setpoint, manual } = controller.commandsOf(topic);
      const last = this.sent.get(topic);
      const metrics = [
        ...controllerMetrics(setpoint, { ...last, measured: last?.control?.measured ?? undefined }),
        { name: 'controller_manual', help: '1 in manual mode.', value: Number(manual === true) },
        {
          name: 'controller_safe',
          help: '1 while the safe output is in use.',
          value: Number(this.failed.has(topic) && !manual),
        },
      ];
      return metrics.map((metric): Metric => ({
        ...metric,
        value: typeof metric.value === 'number' ? [[labels, metric.value]] : [],
      }));
    });
  }
}
