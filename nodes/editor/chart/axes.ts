/** A panel's two axes. */
import uPlot from 'uplot';
import { elapsedTick, tickTexts } from '../../../src/chart/format';
import { PANELS } from '../../../src/chart/panels';
import { isStepped } from '../../../src/chart/types';
import { clockTicks } from './clock';
import { isPredicted, type Panel } from './layout';
import { fontOf, type Theme } from './theme';

/** Seconds between ticks that read well as times. */
const ELAPSED_STEPS = [
  0.001, 0.01, 0.1, 0.5, 1, 2, 5, 10, 30, 60, 120, 300, 600, 1800, 3600, 7200, 21_600, 43_200,
].concat([1, 2, 7, 14, 30, 90, 365, 3650].map((days) => days * 86_400));
const WHOLE_STEPS = [0, 1, 2, 3, 4, 5, 6].flatMap((power) => [1, 2, 5].map((digit) => digit * 10 ** power));

/** These, and the panels of series, hold whatever the user measures, for which zero may be far from all that matters. */
const FREE_PANELS: string[] = [PANELS.measured, PANELS.output];

/** Pixels that labels of up to five digits need, so that the panels of most charts line up. */
const USUAL_LABEL_WIDTH = 32;

/** Pixels between the labels of the time axis. Labels with milliseconds are wider. */
const TIME_LABEL_SPACE = { seconds: 58, milliseconds: 70 };
/** A step is at most five times the next smaller step. So with room for this many of those, a tick is always in view. */
const MIN_TICK_PLACES = 5;

function styleOf(theme: Theme): uPlot.Axis {
  const grid = { stroke: theme.grid, width: theme.scale };
  return { stroke: theme.text, font: fontOf(theme), grid, ticks: { show: false }, gap: 4 * theme.scale };
}

/** A narrow plot has its ticks closer together than their labels are wide, and labels only some of them. */
export function timeAxis(theme: Theme, onClockTime: boolean): uPlot.Axis {
  const labelSpace = (step: number): number => TIME_LABEL_SPACE[step < 1 ? 'milliseconds' : 'seconds'] * theme.scale;
  return {
    ...styleOf(theme),
    ...(!onClockTime && { incrs: ELAPSED_STEPS }),
    size: (onClockTime ? 32 : 20) * theme.scale,
    lineGap: 1.15,
    space: (_plot, _axis, _min, _max, width) => Math.min(labelSpace(1), width / MIN_TICK_PLACES),
    values(_plot, ticks, _axis, space, step) {
      const labelled = ticks.filter((_, index) => index % Math.ceil(labelSpace(step) / space) === 0);
      const labels = onClockTime ? clockTicks(labelled, step) : labelled.map((tick) => elapsedTick(tick, step));
      return ticks.map((tick) => labels[labelled.indexOf(tick)] ?? null);
    },
  };
}

/** It is as wide as its longest label. */
export function valueAxis(theme: Theme, panel: Panel): uPlot.Axis {
  return {
    ...styleOf(theme),
    space: 22 * theme.scale,
    ...(holdsCounts(panel) && { incrs: WHOLE_STEPS }),
    values: (_plot, ticks) => tickTexts(ticks),
    size({ ctx }, labels: string[] | null) {
      ctx.save();
      ctx.font = fontOf(theme);
      const widths = (labels ?? []).map((label) => ctx.measureText(label).width);
      ctx.restore();
      return Math.ceil(Math.max(USUAL_LABEL_WIDTH * theme.scale, ...widths) + 6 * theme.scale);
    },
  };
}

/** `min` and `max` are of all that is in view. A forecast may not take the axis where its quantity cannot go. */
export function valueRange(panel: Panel, min: number | null, max: number | null): uPlot.Range.MinMax {
  const measured = panel.strokes.filter(({ role }) => !isPredicted(role)).flatMap(({ data }) => data[1]);
  const isFree = panel.topic !== undefined || FREE_PANELS.includes(panel.title);
  if (!isFree && panel.title === PANELS.cpu) {
    const highest = measured.reduce<number>((high, value) => Math.max(high, value ?? 0), 100);
    return [0, 1.04 * Math.min(highest, Math.max(100, max ?? 0))];
  }
  if (min === null || max === null) return [0, 1];

  const isNeverNegative = measured.every((value) => (value ?? 0) >= 0);
  if (isNeverNegative && !isFree) {
    return [0, holdsCounts(panel) ? Math.max(max + 0.6, 1.1 * max) : 1.08 * max || 1];
  }
  const [low, high] = uPlot.rangeNum(min, max, 0.1, true);
  return [isNeverNegative && high! > 0 ? Math.max(0, low!) : low, high];
}

export function holdsCounts({ title, topic, strokes }: Panel): boolean {
  const isWhole = (value: number | null): boolean =>
    value === null || (Number.isInteger(value) && Math.abs(value) < 1e6);
  return (
    (topic === undefined && title === PANELS.instances) ||
    strokes.every(({ role, data }) => isStepped(role) && data[1].every(isWhole))
  );
}
