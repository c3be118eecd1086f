/** Clock times, in the browser's time zone. */

const formatOf = (options: Intl.DateTimeFormatOptions): ((time: number) => string) => {
  const format = new Intl.DateTimeFormat('en-GB', options);
  return (time) => format.format(time);
};

const dayText = formatOf({ day: 'numeric', month: 'short' });
const yearText = formatOf({ year: 'numeric' });
const minuteText = formatOf({ hour: '2-digit', minute: '2-digit' });
const secondText = formatOf({ hour: '2-digit', minute: '2-digit', second: '2-digit' });
const instantText = formatOf({ minute: '2-digit', second: '2-digit', fractionalSecondDigits: 3 });

/** The date is left out for today, and the year for this year. */
export function momentText(time: number): string {
  const now = Date.now();
  if (yearText(time) !== yearText(now)) return `${dayText(time)} ${yearText(time)} ${secondText(time)}`;
  return dayText(time) === dayText(now) ? secondText(time) : `${dayText(time)} ${secondText(time)}`;
}

/** The labels of a time axis with ticks `step` seconds apart. A second line gives the day or the year, where it changes. */
export function clockTicks(ticks: number[], step: number): string[] {
  const fine = step < 1 ? instantText : step < 60 ? secondText : step < 86_400 ? minuteText : dayText;
  const coarse = step < 1 ? minuteText : step < 86_400 ? dayText : yearText;
  const times = ticks.map((seconds) => Math.round(seconds * 1000));
  return times.map((time, index) =>
    index && coarse(time) === coarse(times[index - 1]) ? fine(time) : `${fine(time)}\n${coarse(time)}`,
  );
}
