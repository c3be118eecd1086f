/** Colours that hold up on the editor's light and dark themes. */

const PALETTE = ['#2f86d6', '#e8772e', '#2fa56b', '#d6497b', '#9570dc', '#b79a1c', '#1fa9b8', '#a9765a'];

export function colour(index: number): string {
  return PALETTE[index % PALETTE.length];
}

export interface Theme {
  text: string;
  grid: string;
  background: string;
}

export const FONT = '12px "Helvetica Neue", Arial, Helvetica, sans-serif';

export function currentTheme(element: HTMLElement): Theme {
  const { color, backgroundColor } = getComputedStyle(element);
  return { text: color, grid: '#8883', background: backgroundColor };
}
