/** What requests and responses share in how their headers are passed on (RFC 9110 §7.6.1). */

/** Names and values in turn, as they came: in their order, with their case and their repeats. */
export type RawHeaders = string[];

const HOP_BY_HOP = new Set([
  'connection',
  'keep-alive',
  'proxy-connection',
  'proxy-authenticate',
  'proxy-authorization',
  'te',
]);

const NO_OPTIONS: readonly string[] = [];
const KEEP_ALIVE: readonly string[] = ['keep-alive'];

/** The options of the Connection header, in lower case. Each may name a header that is for this hop only. */
export function connectionOptions(headers: RawHeaders): readonly string[] {
  let options = NO_OPTIONS;
  for (let i = 0; i < headers.length; i += 2) {
    const name = headers[i];
    const value = headers[i + 1];
    if (name.length !== 'connection'.length || name.toLowerCase() !== 'connection') continue;
    // Nearly every response has just this option, which is worth a shortcut.
    if (value === 'keep-alive' && options === NO_OPTIONS) options = KEEP_ALIVE;
    else options = options.concat(value.split(',').map((option) => option.trim().toLowerCase()));
  }
  return options;
}

export function isHopByHop(lowerCaseName: string, options: readonly string[]): boolean {
  return HOP_BY_HOP.has(lowerCaseName) || options.includes(lowerCaseName);
}

export function pairsOf(headers: RawHeaders): [name: string, value: string][] {
  return Array.from({ length: headers.length / 2 }, (_, i) => [headers[2 * i], headers[2 * i + 1]]);
}

export function without(unwanted: RegExp, headers: RawHeaders): RawHeaders {
  return pairsOf(headers)
    .filter(([name]) => !unwanted.test(name))
    .flat();
}

/** Leaves out the trailers that could change how a message is framed or routed. */
export function forwardTrailers(trailers: RawHeaders): [name: string, value: string][] {
  const allowed = without(
    /^(content-length|transfer-encoding|host|upgrade|forwarded|x-forwarded-.*)$|\s|^$/i,
    trailers,
  );
  return pairsOf(allowed).filter(([name]) => !HOP_BY_HOP.has(name.toLowerCase()));
}

/** A message's head as text, for writing straight to a socket. Node's parser has refused line breaks in all its parts. */
export function headText(startLine: string, headers: RawHeaders): string {
  return [startLine, ...pairsOf(headers).map(([name, value]) => `${name}: ${value}`), '', ''].join('\r\n');
}
