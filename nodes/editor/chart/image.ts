/** Charts and tables as PNG images for a report. They are drawn afresh, whatever the sidebar's width and theme. */
import { isReduced } from '../../../src/chart/csv';
import { download } from './download';
import { DASHES, isOnClockTime, legendOf, type LegendEntry, type Panel, type ShownRun, type Span } from './layout';
import { Plot } from './plot';
import { fontOf, REPORT_THEME as THEME } from './theme';

type Pen = CanvasRenderingContext2D;

/** In pixels. The width fills a page's text at 240 to the inch. */
const WIDTH = 1600;
const PANEL_HEIGHTS = { first: 440, other: 280 };
const LINE = 36;
const MARGIN = 24;
const GAP = 28;
const SWATCH = 36;

export async function downloadChartImage(title: string, runs: ShownRun[], panels: Panel[], span: Span): Promise<void> {
  const width = WIDTH - 2 * MARGIN;
  const drawn = panels.map((panel, index) => {
    const [plot, height] = [new Plot(), index || panel.topic !== undefined ? PANEL_HEIGHTS.other : PANEL_HEIGHTS.first];
    plot.draw(panel, { width, height, theme: THEME, span, onClockTime: isOnClockTime(runs) });
    return { panel, plot, height };
  });
  await new Promise((resolve) => setTimeout(resolve));

  const named = runs.map(({ name, colour }): LegendEntry => ({ label: name || 'live', role: 'signal', colour }));
  const heading = runs.length === 1 && runs[0].name ? `${title}: ${runs[0].name}` : title;
  downloadImage(title, (pen) => {
    let y = writeLegend(pen, heading, runs.length > 1 ? named : [], MARGIN);
    for (const { panel, plot, height } of drawn) {
      y = writeLegend(pen, panel.title, legendOf(panel, THEME.text), y);
      pen.drawImage(plot.canvas, MARGIN, y, width, height);
      y += height;
    }
    if (runs.some(isReduced)) {
      write(pen, 'Long lines keep only their lowest and highest points.', MARGIN, y);
      y += LINE;
    }
    return [WIDTH, y + MARGIN];
  });
  for (const { plot } of drawn) plot.destroy();
}

/** The first row is the heading. The first column is set to the left, and the others to the right. */
export function downloadTableImage(title: string, rows: string[][]): void {
  downloadImage(title, (pen) => {
    let x = MARGIN;
    for (const column of rows[0].keys()) {
      const widths = rows.map((cells, row) => measure(pen, cells[column], row === 0));
      const widest = Math.max(...widths);
      rows.forEach((cells, row) => {
        write(pen, cells[column], column ? x + widest - widths[row] : x, MARGIN + row * LINE, row === 0);
      });
      x += widest + GAP;
    }
    rule(pen, MARGIN, x - GAP, MARGIN + LINE, THEME.text);
    return [x - GAP + MARGIN, 2 * MARGIN + rows.length * LINE];
  });
}

/** `paint` runs twice: first to learn the size that it returns, then on a canvas of that size. */
function downloadImage(title: string, paint: (pen: Pen) => [number, number]): void {
  const canvas = document.createElement('canvas');
  const pen = canvas.getContext('2d')!;
  [canvas.width, canvas.height] = paint(pen);
  pen.fillStyle = THEME.background;
  pen.fillRect(0, 0, canvas.width, canvas.height);
  pen.fillStyle = THEME.text;
  paint(pen);
  canvas.toBlob((image) => image && download(`${title}.png`, image));
}

/** Writes from `top` down, and returns where it ended. */
function writeLegend(pen: Pen, heading: string, entries: LegendEntry[], top: number): number {
  write(pen, heading, MARGIN, top, true);
  let [x, y] = [MARGIN + measure(pen, heading, true) + GAP, top];
  for (const { label, role, colour } of entries) {
    const width = SWATCH + 8 + measure(pen, label);
    if (x + width > WIDTH - MARGIN) [x, y] = [MARGIN, y + LINE];
    rule(pen, x, x + SWATCH, y + LINE / 2, colour, DASHES[role]);
    write(pen, label, x + SWATCH + 8, y);
    x += width + GAP;
  }
  return y + LINE;
}

function measure(pen: Pen, text: string, bold = false): number {
  pen.font = fontOf(THEME, bold);
  return pen.measureText(text).width;
}

function write(pen: Pen, text: string, x: number, top: number, bold = false): void {
  pen.font = fontOf(THEME, bold);
  pen.textBaseline = 'middle';
  pen.fillText(text, x, top + LINE / 2);
}

function rule(pen: Pen, from: number, to: number, y: number, colour: string, dash: number[] = []): void {
  pen.strokeStyle = colour;
  pen.lineWidth = 1.5 * THEME.scale;
  pen.setLineDash(dash.map((length) => length * THEME.scale));
  pen.beginPath();
  pen.moveTo(from, y);
  pen.lineTo(to, y);
  pen.stroke();
}
