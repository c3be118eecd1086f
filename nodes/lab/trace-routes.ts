/** The routes of the load node's dialog. Both need the right to deploy, because one writes a file and the other can read any file. */
import { join, relative, resolve, sep } from 'node:path';
import type { TraceOptions } from '../../src/lab/trace/parse';
import { readPreview } from '../../src/lab/trace/read';
import { keepTrace } from '../../src/lab/trace/upload';
import { respondWith } from '../kit/endpoints';
import { sharedFolder } from '../kit/project-store';
import { parseSettings } from '../kit/parse';
import type { Red } from '../kit/red';
import type { Options } from '../kit/settings';
import { settings } from './load-settings';

type LoadOptions = Options<typeof settings>;

export function serveTraces(red: Red): void {
  const mayDeploy = red.auth.needsPermission('flows.write');
  red.httpAdmin.post(
    '/headroom/traces/upload/:name',
    mayDeploy,
    respondWith(async (request) => {
      const file = await keepTrace(join(sharedFolder(red), 'traces'), request.params.name, request);
      return relative(pathOf(red, '.'), file).replaceAll(sep, '/');
    }),
  );
  red.httpAdmin.post(
    '/headroom/traces/preview',
    mayDeploy,
    respondWith(({ body = {} }) => {
      const options = parseSettings(settings, body).values as LoadOptions;
      return readPreview(pathOf(red, options.file), traceOptionsOf(options));
    }),
  );
}

export function pathOf(red: Red, file: string): string {
  return resolve(red.settings.userDir ?? '.', file);
}

export function traceOptionsOf(options: LoadOptions): TraceOptions {
  const { timeColumn, column, series, step, peak, speed } = options;
  const chosen = <Value>(value: Value | 'auto'): Value | undefined => (value === 'auto' ? undefined : value);
  const [decimal, dateOrder, timeUnit] = [chosen(options.decimal), chosen(options.dateOrder), chosen(options.timeUnit)];
  return { timeColumn, column, series, step, peak, speed, decimal, dateOrder, timeUnit };
}
