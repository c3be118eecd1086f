/** Colours that can be seen on the editor's light and dark themes. */

export const GUIDE_COLOUR = '#8c8c8c';
export const ALARM_COLOUR = '#e0403a';
export const LIVE_COLOUR = '#b08ea2';

/** It grows when more colours are needed. */
const palette = [
  ...['#2f86d6', '#e8772e', '#2fa56b', '#d6497b', '#9570dc', '#b79a1c'],
  ...['#1fa9b8', '#a9765a', '#e0403a', '#7aa62b', '#c45fd0', '#6b7fa8'],
];

/** The brightness, from 0 to 255, at which a line shows on both white and dark grey. */
const BRIGHTNESS = { min: 85, max: 170 };
/** How much the eye makes of a difference in red, green and blue. */
const CHANNEL_WEIGHTS = [3, 4, 2];

const channelsOf = (hex: string): number[] => [1, 3, 5].map((at) => parseInt(hex.slice(at, at + 2), 16));

/** Colours that show on both themes. There are more of them than a chart has runs. */
const LEVELS = ['18', '38', '58', '78', '98', 'b8', 'd8'];
const CANDIDATES = LEVELS.flatMap((red) =>
  LEVELS.flatMap((green) => LEVELS.map((blue) => `#${red}${green}${blue}`)),
).filter((hex) => {
  const [red, green, blue] = channelsOf(hex);
  const brightness = 0.3 * red + 0.59 * green + 0.11 * blue;
  return brightness >= BRIGHTNESS.min && brightness <= BRIGHTNESS.max;
});

function distance(one: number[], other: number[]): number {
  return CHANNEL_WEIGHTS.reduce((sum, weight, at) => sum + weight * (one[at] - other[at]) ** 2, 0);
}

/** Each colour after the chosen ones is the candidate that differs most from all colours before it. */
export function colour(index: number): string {
  const position = index % CANDIDATES.length;
  while (palette.length <= position) {
    const taken = [GUIDE_COLOUR, LIVE_COLOUR, ...palette].map(channelsOf);
    const nearest = CANDIDATES.map(channelsOf).map((own) => Math.min(...taken.map((other) => distance(own, other))));
    palette.push(CANDIDATES[nearest.indexOf(Math.max(...nearest))]);
  }
  return palette[position];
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
