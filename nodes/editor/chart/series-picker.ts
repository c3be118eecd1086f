/** A chart's legend of series. Each entry switches the panels of its series on or off. */
import type { RunSummary, TopicSummary } from '../../../src/chart/types';
import { ALARM_COLOUR, colour } from './theme';

/** About two screens of the sidebar. */
const USUAL_SERIES = 8;

const alphabet = new Intl.Collator('en', { numeric: true });

export function compareTopics(one: string, other: string): number {
  return alphabet.compare(one, other);
}

/** The series of all these runs, each once. Those with an active alarm come first. */
export function topicsOf(runs: RunSummary[]): TopicSummary[] {
  const all = runs.flatMap(({ topics }) => topics);
  const inAlarm = new Set(all.filter((each) => each.inAlarm).map(({ topic }) => topic));
  return [...new Set(all.map(({ topic }) => topic))]
    .sort(compareTopics)
    .map((topic) => ({ topic, inAlarm: inAlarm.has(topic) }))
    .sort((a, b) => Number(b.inAlarm) - Number(a.inAlarm));
}

/** Unless the user has chosen, the first few series show. */
export function shownTopics(topics: TopicSummary[], chosen: Map<string, boolean>): Set<string> {
  const usual = topics.slice(0, USUAL_SERIES);
  return new Set(topics.filter((each) => chosen.get(each.topic) ?? usual.includes(each)).map(({ topic }) => topic));
}

export class SeriesPicker {
  readonly element = $('<div class="headroom-runs headroom-series" role="group" aria-label="Series">');
  private drawn = '';

  /** `choose` is given what the user has switched, or nothing to return to the usual choice. */
  constructor(private readonly choose: (switched?: [string, boolean][]) => void) {}

  draw(topics: TopicSummary[], shown: Set<string>): void {
    // A click would be lost if the switches were rebuilt under the pointer.
    const state = JSON.stringify([topics, [...shown]]);
    if (state === this.drawn) return;
    this.drawn = state;

    const scrolled = this.element.scrollTop() ?? 0;
    this.element.empty();
    if (topics.length === 1 && shown.size) return;
    if (shown.size < topics.length) $('<h5>').text(`${shown.size} of ${topics.length} series`).appendTo(this.element);
    this.element.append(topics.map((each) => this.switchFor(each, shown, topics))).scrollTop(scrolled);
  }

  private switchFor({ topic, inAlarm }: TopicSummary, shown: Set<string>, topics: TopicSummary[]): JQuery {
    const [isOn, own] = [shown.has(topic), inAlarm ? ALARM_COLOUR : colour(0)];
    const isAlone = isOn && shown.size === 1;
    const showAlone = (): void => this.choose(topics.map((other) => [other.topic, other.topic === topic]));
    return $('<button type="button">')
      .text(topic)
      .attr('aria-pressed', String(isOn))
      .attr('title', `Shift-click to show ${isAlone ? 'the others again' : 'it alone'}`)
      .prepend($('<i>').css({ 'border-color': own, background: isOn ? own : 'none' }))
      .append(inAlarm ? $('<em>').text(' alarm').css('color', ALARM_COLOUR) : '')
      .on('click', ({ shiftKey }) => {
        if (!shiftKey) this.choose([[topic, !isOn]]);
        else if (isAlone) this.choose();
        else showAlone();
      });
  }
}
