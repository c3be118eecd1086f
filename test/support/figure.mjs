const COLOURS = ['#0072b2', '#d55e00', '#009e73', '#cc79a7'];
const [LEFT, RIGHT, TOP, BOTTOM] = [60, 620, 20, 330];

/** An SVG of named lines of labelled points, with x from 1 and y from 0. */
export function figure(lines, titles) {
  const highest = (axis, step) =>
    step *
    Math.ceil(
      Math.max(
        ...Object.values(lines)
          .flat()
          .map((point) => point[axis]),
      ) /
        step +
        0.2,
    );
  const [mostX, mostY] = [highest('x', 0.25), highest('y', 2)];
  const x = (value) => (LEFT + ((RIGHT - LEFT) * (value - 1)) / (mostX - 1)).toFixed(1);
  const y = (value) => (BOTTOM - ((BOTTOM - TOP) * value) / mostY).toFixed(1);
  const text = (left, top, words, more = 'text-anchor="middle"') =>
    `<text x="${left}" y="${top}" ${more}>${words}</text>`;
  const parts = [text(340, 370, titles.x), text(-175, 20, titles.y, 'text-anchor="middle" transform="rotate(-90)"')];
  for (let at = 1; at <= mostX; at += 0.25)
    parts.push(`<path d="M${x(at)} ${TOP}V${BOTTOM}" stroke="#ddd"/>`, text(x(at), 348, at));
  for (let at = 0; at <= mostY; at += 2)
    parts.push(`<path d="M${LEFT} ${y(at)}H${RIGHT}" stroke="#ddd"/>`, text(45, Number(y(at)) + 4, at));
  for (const [index, [name, points]] of Object.entries(lines).entries()) {
    const marks = points.map(
      (at) => `<circle cx="${x(at.x)}" cy="${y(at.y)}" r="4"/>${text(x(at.x), y(at.y), at.label, 'dx="7" dy="-5"')}`,
    );
    const line = `<polyline points="${points.map((at) => `${x(at.x)},${y(at.y)}`).join(' ')}" fill="none" stroke="${COLOURS[index]}"/>`;
    parts.push(
      `<g fill="${COLOURS[index]}">${line}${marks.join('')}${text(440, 42 + 18 * index, `● ${name}`, '')}</g>`,
    );
  }
  const frame =
    'xmlns="http://www.w3.org/2000/svg" viewBox="0 0 640 380" width="640" font-family="sans-serif" font-size="12"';
  return `<svg ${frame}>\n<rect width="640" height="380" fill="#fff"/>\n${parts.join('\n')}\n</svg>\n`;
}
