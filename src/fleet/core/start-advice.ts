/** Which setting to change when a process or a container fails to start. */

/** The first pattern that matches the cause gives the advice. A shell exits with 126 or 127 if it cannot run a command. */
const ADVICE: [cause: RegExp, advice: string][] = [
  [/^it could not be started in /, 'Check Folder'],
  [
    /^it exited with code 12[67]\b|cannot find module|can't open file|could not read package\.json/i,
    'Check Command and Folder',
  ],
  [/EADDRINUSE|address (already )?in use/i, 'Make Command listen on $PORT, and on no fixed port'],
  [/^it exited with code 0\b/, 'Make Command stay in the foreground'],
  [/^the image .* could not be pulled/, 'Check Image'],
  [/^Docker answered .*network .* not found/, 'Check Network'],
  [/^Docker answered .*range of CPUs/i, 'Lower CPU allowance'],
];

export function withStartAdvice(cause: string): string {
  const advice = ADVICE.find(([pattern]) => pattern.test(cause))?.[1];
  return advice ? `${advice}: ${cause}` : cause;
}
