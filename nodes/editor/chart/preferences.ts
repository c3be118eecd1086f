/** How the user has chosen to see one chart. It is kept in the browser, so it is still there after a reload. */
import type { WindowName } from './span';

export interface Preferences {
  /** The chart's count of clearings when the runs were chosen. Ids begin again after each. */
  clearings: number;
  /** By id, the runs that were switched on or off. */
  chosen: Record<number, boolean>;
  /** The series that were switched on or off. */
  topics: [string, boolean][];
  window: WindowName;
  sorting?: { key: string; descending: boolean };
}

const keyOf = (chart: string): string => `headroom-chart-${chart}`;

export function loadPreferences(chart: string): Preferences {
  const usual: Preferences = { clearings: 0, chosen: {}, topics: [], window: 'Latest' };
  try {
    return { ...usual, ...(JSON.parse(localStorage.getItem(keyOf(chart)) ?? '{}') as Partial<Preferences>) };
  } catch {
    return usual;
  }
}

export function savePreferences(chart: string, preferences: Preferences): void {
  try {
    localStorage.setItem(keyOf(chart), JSON.stringify(preferences));
  } catch {
    // A browser may refuse storage. The choice then lasts as long as the chart is in the sidebar.
  }
}
