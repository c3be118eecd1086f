/** The series of one `forecast` node, which share a bounded number of samples. */
import type { SeasonalForecast } from '../../messages';
import type { SampleColumns } from '../../messages/series';
import { clamp } from '../../values';
import { MAX_TOPICS, Topics, type SeriesInput, type TopicEntry } from '../topics';
import { FitBudget } from './fit-budget';
import { Sensor, type SensorSettings, type SensorState } from './sensor';

/** At 16 bytes each, 80 MB. */
const MAX_SAMPLES = 5_000_000;
/** Five weeks of minutes. */
const MAX_SAMPLES_PER_TOPIC = 50_400;
/** Its multiples fall evenly between 0 and 1, however many there are. */
const GOLDEN_RATIO = (Math.sqrt(5) - 1) / 2;

export class SeriesStore {
  readonly topics: Topics<Sensor>;
  private readonly budget = new FitBudget();
  private created = 0;
  /** The number of samples to which all series were last cut. */
  private share = MAX_SAMPLES_PER_TOPIC;

  constructor(private readonly settings: SensorSettings) {
    this.topics = new Topics(() => this.create(), MAX_TOPICS);
  }

  /** A command is answered with `null`. While `isOverloaded` is true, fits that can wait are postponed. */
  answer({ marks, now, array, past, observation }: SeriesInput, isOverloaded = false): SeasonalForecast | null {
    if (array || !(past ?? observation)) {
      this.topics.applyReset(marks);
      return array ? this.create(stateOf(array)).answerForPast(array.time) : null;
    }
    // The cycles of a load do not depend on the fleet, so the series continues when the fleet changes.
    let series = this.topics.seriesFor({ ...marks, ready: undefined, changing: false }, now)!;
    if (past) series = this.topics.entries.get(marks.topic)!.series = this.create(stateOf(past));
    this.limit(series);
    if (!observation) return null;
    this.budget.earn(this.topics.entries.size);
    return series.answer(observation, (samples) => !isOverloaded && this.budget.spend(samples));
  }

  restore(
    { topic, run, parent, seen }: Omit<TopicEntry<Sensor>, 'series'> & { topic: string },
    state: SensorState,
  ): void {
    this.topics.entries.set(topic, { series: this.create(state), run, parent, seen });
  }

  private create(state?: SensorState): Sensor {
    return new Sensor(this.settings, (this.created++ * GOLDEN_RATIO) % 1, state);
  }

  /** Cuts this series to its share of the samples. If new topics have made the share much smaller, it cuts all series. */
  private limit(series: Sensor): void {
    const { entries } = this.topics;
    const share = Math.floor(clamp(MAX_SAMPLES / entries.size, 1, MAX_SAMPLES_PER_TOPIC));
    series.keepAtMost(share);
    if (share < 0.9 * this.share) for (const entry of entries.values()) entry.series.keepAtMost(share);
    if (share < 0.9 * this.share || share > this.share) this.share = share;
  }
}

function stateOf({ times, values }: SampleColumns): SensorState {
  const latest = times.at(-1) ?? NaN;
  const stampedUntil = Number.isNaN(latest) ? -Number.MAX_VALUE : latest;
  return { times, values, stampedUntil, everNegative: values.some((value) => value < 0) };
}
