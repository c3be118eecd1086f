import type { ServiceState } from '../../src/control/accepted/accepted-limit';
import type { Adaptive, AdaptiveOptions, Pacing } from '../../src/control/adaptive';
import type { Measurement } from '../../src/control/input';
import { brief } from '../../src/values';
import type { Status } from '../kit/status';
import { progress, readiness } from './controller-status';

/** The output is not wired if this many samples in a row followed no command. The first sample never follows one. */
const MAX_UNCOMMANDED = 2;
/** Samples have stopped if none comes for `gaps` times the last interval, plus `seconds` for a busy process. */
const SILENCE = { gaps: 3, seconds: 5 };

const SERVICE_FAULTS: Partial<Record<ServiceState, string>> = {
  down: 'the service is down or paused: waiting',
  refusing: 'the service refuses every call: waiting',
  failing: 'most calls fail or are parked: see the consumer',
};

/** The status is green only while a connected consumer sends samples and obeys the node's commands. */
export class AdaptiveStatus {
  private uncommanded = 0;
  private silence: NodeJS.Timeout | undefined;

  constructor(
    private readonly status: Status,
    private readonly controller: Adaptive,
    private readonly goal: AdaptiveOptions['goal'],
  ) {}

  rest(): void {
    this.close();
    this.status.idle(this.goal === 'rate' ? readiness(this.controller.setpoint) : 'waiting for a sample');
  }

  show({ prefetch = 0, rateLimit, control, held, service }: Pacing, { value, consumer }: Measurement): void {
    const { status } = this;
    const { quota } = this.controller;
    const fault = service && SERVICE_FAULTS[service];
    this.uncommanded = consumer?.commanded === false ? this.uncommanded + 1 : 0;
    this.expectSample(consumer?.calls?.seconds);

    if (this.uncommanded >= MAX_UNCOMMANDED) status.error("wire this node's output to the consumer");
    else if (this.uncommanded) status.waiting('waiting for the consumer to take a command');
    else if (consumer?.connected === false) status.waiting('the consumer is not connected to its broker');
    else if (fault) status.waiting(fault);
    else if (held) status.waiting(`the prefetch stays at ${prefetch}: ${held}`);
    else if (control) status.ok(() => progress(control, prefetch));
    else if (!service) status.ok(() => `${brief(value)}/s → ${prefetch}`);
    else if (service === 'slow') status.ok(`${prefetch} calls at once, because more make the service slow`);
    else if (consumer?.limitedByKey) status.ok(() => `up to ${brief(rateLimit ?? 0)}/s; each key has its own limit`);
    else if (!quota) status.ok(() => `no limit met, up to ${brief(rateLimit ?? 0)}/s`);
    else status.ok(() => `it accepts ${brief(quota.value)}${quota.kind === 'rate' ? '/s' : ' at once'}`);
  }

  close(): void {
    clearTimeout(this.silence);
  }

  /** A consumer that is stopped sends no samples. Only a consumer's sample says how long its interval is. */
  private expectSample(gap: number | undefined): void {
    this.close();
    if (gap === undefined) return;
    const seconds = SILENCE.gaps * gap + SILENCE.seconds;
    this.silence = setTimeout(() => this.status.idle('the consumer sends no samples'), 1000 * seconds).unref();
  }
}
