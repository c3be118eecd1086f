/** Charts and tables as CSV and PNG downloads. */
import Papa from 'papaparse';
import { columnsOf } from '../../../src/chart/rows';
import type { Row } from '../../../src/chart/types';
import { DASHES, legendOf, type ShownRun, type Stroke } from './layout';
import type { Plot } from './plot';
import { FONT, type Theme } from './theme';

const LINE = 20;
const MARGIN = 10;

export function cellText(cell: Row[string] | undefined): string {
  return typeof cell === 'number'
    ? String(Number(cell.toFixed(Math.abs(cell) >= 100 ? 1 : 3)) || Number(cell.toPrecision(3)))
    : String(cell ?? '');
}

export function downloadCsv(title: string, rows: Row[]): void {
  const text = Papa.unparse(rows, { columns: columnsOf(rows), escapeFormulae: true });
  download(`${title}.csv`, new Blob([text], { type: 'text/csv' }));
}

export function downloadChartImage(title: string, runs: ShownRun[], plots: Plot[], theme: Theme): void {
  const width = plots[0].canvas.clientWidth + 2 * MARGIN;
  downloadImage(title, theme, (pen) => {
    let y = MARGIN;
    const key = (heading: string, entries: Pick<Stroke, 'label' | 'role' | 'colour'>[]): void => {
      let x = MARGIN + write(pen, heading, MARGIN, y, true) + 12;
      for (const { label, role, colour } of entries) {
        if (x + 24 + pen.measureText(label).width > width) [x, y] = [MARGIN, y + LINE];
        rule(pen, x, x + 16, y + LINE / 2, colour, DASHES[role]);
        x += 32 + write(pen, label, x + 20, y);
      }
      y += LINE;
    };
    const named = runs.filter((run) => run.name);
    key(
      title,
      named.map(({ name, colour }) => ({ label: name, role: 'signal', colour })),
    );
    for (const { panel, canvas } of plots) {
      key(panel.title, legendOf(panel, theme.text));
      pen.drawImage(canvas, MARGIN, y, canvas.clientWidth, canvas.clientHeight);
      y += canvas.clientHeight;
    }
    return [width, y + MARGIN];
  });
}

export function downloadTableImage(title: string, rows: Row[], theme: Theme): void {
  downloadImage(title, theme, (pen) => {
    let x = MARGIN;
    for (const column of columnsOf(rows)) {
      const cells = [column, ...rows.map((row) => cellText(row[column]))];
      x += 16 + Math.max(...cells.map((text, index) => write(pen, text, x, MARGIN + index * LINE, index === 0)));
    }
    rule(pen, MARGIN, x - 16, MARGIN + LINE, theme.grid);
    return [x, 2 * MARGIN + (rows.length + 1) * LINE];
  });
}

/** `paint` runs twice: first to learn the size that it returns, then on a canvas of that size. */
function downloadImage(title: string, theme: Theme, paint: (pen: CanvasRenderingContext2D) => [number, number]): void {
  const canvas = document.createElement('canvas');
  const pen = canvas.getContext('2d')!;
  const [width, height] = paint(pen);
  canvas.width = width * devicePixelRatio;
  canvas.height = height * devicePixelRatio;
  pen.scale(devicePixelRatio, devicePixelRatio);
  pen.fillStyle = theme.background;
  pen.fillRect(0, 0, width, height);
  pen.fillStyle = theme.text;
  paint(pen);
  canvas.toBlob((image) => image && download(`${title}.png`, image));
}

/** Writes a line of text below `y`, and returns its width. */
function write(pen: CanvasRenderingContext2D, text: string, x: number, y: number, bold = false): number {
  pen.font = bold ? `bold ${FONT}` : FONT;
  pen.fillText(text, x, y + 14);
  return pen.measureText(text).width;
}

function rule(
  pen: CanvasRenderingContext2D,
  from: number,
  to: number,
  y: number,
  colour: string,
  dash: number[] = [],
): void {
  pen.strokeStyle = colour;
  pen.lineWidth = 2;
  pen.setLineDash(dash);
  pen.beginPath();
  pen.moveTo(from, y);
  pen.lineTo(to, y);
  pen.stroke();
}

function download(name: string, content: Blob): void {
  const href = URL.createObjectURL(content);
  Object.assign(document.createElement('a'), { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}
