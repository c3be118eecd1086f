/** Colours that hold up on the editor's light and dark themes. */

const PALETTE = [
  ...['#2f86d6', '#e8772e', '#2fa56b', '#d6497b', '#9570dc', '#b79a1c'],
  ...['#1fa9b8', '#a9765a', '#e0403a', '#7aa62b', '#c45fd0', '#6b7fa8'],
];

export const GUIDE_COLOUR = '#8c8c8c';
export const ALARM_COLOUR = '#e0403a';

export function colour(index: number): string {
  return PALETTE[index % PALETTE.length];
}

export interface Theme {
  text: string;
  grid: string;
  background: string;
  /** By how much text and lines are larger than in the sidebar. */
  scale: number;
}

/** For an exported image: dark on white whatever the editor's theme, and legible when a page shrinks it. */
export const REPORT_THEME: Theme = { text: '#222', grid: '#8883', background: '#fff', scale: 2 };

export function fontOf({ scale }: Theme, bold = false): string {
  return `${bold ? 'bold ' : ''}${11 * scale}px "Helvetica Neue", Arial, Helvetica, sans-serif`;
}

export function currentTheme(element: HTMLElement): Theme {
  const { color, backgroundColor } = getComputedStyle(element);
  return { text: color, grid: '#8883', background: backgroundColor, scale: 1 };
}
