/** A first-in, first-out queue of a fluid: jobs are amounts, not individuals. Times are seconds. */
export class WaitingLine {
  /** Jobs that wait, and running totals. A job is `late` from the moment that it has waited over `maxWait`. */
  length = 0;
  readonly totals = { arrived: 0, started: 0, late: 0, waited: 0 };
  /** Those that wait, by the time at which they came. `head` is the oldest, and `onTime` the oldest that is not late. */
  private cohorts: { time: number; jobs: number }[] = [];
  private head = 0;
  private onTime = 0;

  /** A job that has waited for `patience` leaves unserved. */
  constructor(
    private readonly maxWait: number,
    private readonly patience: number,
  ) {}

  /** At `time`, these jobs arrive and as many as there is room for start. */
  advance(time: number, arriving: number, room: number): void {
    if (arriving) this.cohorts.push({ time, jobs: arriving });
    this.length += arriving;
    this.totals.arrived += arriving;
    this.expire(time);
    this.start(time, room);

    if (this.head < this.cohorts.length / 2) return;
    this.cohorts = this.cohorts.slice(this.head);
    this.onTime = Math.max(0, this.onTime - this.head);
    this.head = 0;
    if (!this.cohorts.length) this.length = 0;
  }

  private expire(time: number): void {
    const { cohorts } = this;
    const hasWaited = (index: number, seconds: number): boolean =>
      index < cohorts.length && time - cohorts[index].time > seconds + 1e-6;
    this.onTime = Math.max(this.onTime, this.head);
    while (hasWaited(this.onTime, this.maxWait)) this.totals.late += cohorts[this.onTime++].jobs;
    while (this.head < this.onTime && hasWaited(this.head, this.patience)) this.length -= cohorts[this.head++].jobs;
  }

  private start(time: number, room: number): void {
    const { cohorts, totals } = this;
    while (room > 0 && this.head < cohorts.length) {
      const cohort = cohorts[this.head];
      const jobs = Math.min(room, cohort.jobs);
      room -= jobs;
      cohort.jobs -= jobs;
      this.length = Math.max(0, this.length - jobs);
      totals.started += jobs;
      totals.waited += jobs * (time - cohort.time);
      if (!cohort.jobs) this.head++;
    }
  }
}
