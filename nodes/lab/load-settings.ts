import { MAX_CLIENTS } from '../../src/lab/load/http-driver';
import { fleet } from '../fleet/fleet';
import { choice, config, credential, flag, number, object, only, text } from '../kit/settings';

const detected = { auto: 'Take it from the file' };

export const settings = {
  fleet: config(fleet, {
    label: 'Fleet',
    help: 'The fleet that gets the load. A live fleet is brought to its minimum size before each run, and its samples get the name of the run.',
  }),
  url: text({
    label: 'URL',
    help: 'The requests go to this URL. If the fleet has a proxy, a path or a URL on this machine goes to that proxy. A simulated fleet needs no URL.',
    placeholder: '/events, or http://host:8080/events',
    format: {
      pattern: 'https?://[^\\s/@]+(/\\S*)?|/\\S*',
      name: 'like /path or http://host:8080/path, without a password',
    },
  }),
  profile: choice({
    label: 'Profile',
    help: 'How the load changes over time. The first three profiles are those of the Proliot paper.',
    choices: {
      ascending: 'Ascending',
      descending: 'Descending',
      constant: 'Constant',
      wave: 'Up, then down',
      trace: 'My own trace',
      sample: 'A sample trace: a day in a shop',
    },
    default: 'ascending',
  }),
  ...only(
    { profile: ['ascending', 'descending', 'constant', 'wave'] },
    {
      clients: number({
        label: 'Clients',
        help: 'The number of clients at the highest point of the profile.',
        default: 140,
        integer: true,
        min: 1,
        max: MAX_CLIENTS,
      }),
      duration: number({
        label: 'Duration',
        help: 'The length of a run. On a simulated fleet, this is simulated time.',
        unit: 's',
        default: 420,
        above: 0,
      }),
    },
  ),
  ...only(
    { profile: ['trace'] },
    {
      file: text({
        label: 'CSV file',
        help: "The path of the file, relative to Node-RED's user folder. A file that you pick or drop is copied to `headroom/traces` in that folder.",
        placeholder: 'the trace comes in msg.payload',
      }),
      timeColumn: text({
        label: 'Time column',
        help: 'The heading or the number of the column with the times. Enter `none` if the values have no times.',
        placeholder: 'the only one',
        advanced: true,
      }),
      column: text({
        label: 'Column',
        help: 'The heading or the number of the column with the load.',
        placeholder: 'the only one',
        advanced: true,
      }),
      series: text({
        label: 'Series',
        help: 'The series to play, if the rows belong to several series. `*` plays all rows as one series.',
        placeholder: 'the only one',
        advanced: true,
      }),
      step: number({
        label: 'Step',
        help: 'The time between values that have no times.',
        unit: 's',
        default: 10,
        above: 0,
        advanced: true,
      }),
      decimal: choice({
        label: 'Decimal mark',
        help: 'Set this only if the preview asks for it.',
        choices: { ...detected, point: 'Point: 1,234.5', comma: 'Comma: 1.234,5' },
        default: 'auto',
        advanced: true,
      }),
      dateOrder: choice({
        label: 'Date order',
        help: 'Set this only if the preview asks for it.',
        choices: { ...detected, dmy: 'Day first', mdy: 'Month first', ymd: 'Year first' },
        default: 'auto',
        advanced: true,
      }),
      timeUnit: choice({
        label: 'Time unit',
        help: 'The unit of times that are plain numbers.',
        choices: {
          ...detected,
          milliseconds: 'Milliseconds',
          seconds: 'Seconds',
          minutes: 'Minutes',
          hours: 'Hours',
          days: 'Days',
          weeks: 'Weeks',
        },
        default: 'auto',
        advanced: true,
      }),
    },
  ),
  ...only(
    { profile: ['trace', 'sample'] },
    {
      peak: number({
        label: 'Peak',
        help: 'The trace is scaled so that its highest value is this number of clients.',
        unit: 'clients',
        placeholder: 'as it is',
        above: 0,
      }),
      speed: number({
        label: 'Play at',
        help: 'How many seconds of the trace are played in each second of the run.',
        unit: '× its pace',
        default: 1,
        advanced: true,
        above: 0,
      }),
    },
  ),
  warmup: number({
    label: 'Warm up for',
    help: 'The first level is held for this time before the run, so that the loop can settle. This time is not scored.',
    advanced: true,
    unit: 's',
    default: 0,
    min: 0,
  }),
  repeat: flag({
    label: 'Repeat',
    help: 'The load starts again each time that it ends, until you send `stop`.',
    advanced: true,
  }),
  think: number({
    label: 'Think time',
    help: 'How long a client waits between an answer and its next request. With 0, one client can saturate a local service.',
    advanced: true,
    unit: 's',
    default: 1,
    min: 0,
  }),
  method: choice({
    label: 'Method',
    help: 'The HTTP method of every request.',
    choices: { GET: 'GET', POST: 'POST', PUT: 'PUT', PATCH: 'PATCH', DELETE: 'DELETE', HEAD: 'HEAD' },
    default: 'GET',
    advanced: true,
  }),
  body: text({
    label: 'Body',
    help: 'The body of every request.',
    multiline: true,
    when: { method: ['POST', 'PUT', 'PATCH'] },
    advanced: true,
  }),
  headers: object({
    label: 'Headers',
    help: 'The headers of every request.',
    placeholder: '{"content-type": "text/xml"}',
    advanced: true,
  }),
  authorization: credential({
    label: 'Authorization',
    help: 'The value of the Authorization header. It is stored as a credential, and is not exported with the flow.',
    advanced: true,
  }),
  timeout: number({
    label: 'Timeout',
    help: 'A request that takes longer than this counts as failed.',
    unit: 's',
    default: 10,
    min: 0.01,
    advanced: true,
  }),
};
