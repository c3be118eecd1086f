import { MOST_CLIENTS } from '../../src/lab/load/http-driver';
import { fleet } from '../fleet/fleet';
import { choice, config, credential, flag, number, object, only, text } from '../kit/settings';

const detected = { auto: 'Work it out' };

export const settings = {
  fleet: config(fleet, {
    label: 'Fleet',
    help: 'A simulated fleet is driven directly. A live one is brought to its minimum before each run, and its samples bear the run.',
  }),
  url: text({
    label: 'URL',
    help: 'Where the requests go, unless the fleet is simulated. If the fleet has a proxy, a path or a URL on this machine goes to that proxy.',
    placeholder: '/events, or http://host:8080/events',
    format: {
      pattern: 'https?://[^\\s/@]+(/\\S*)?|/\\S*',
      name: 'like /path or http://host:8080/path, without a password',
    },
  }),
  profile: choice({
    label: 'Profile',
    help: "The first three are the Proliot paper's.",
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
        help: 'At the highest point.',
        default: 140,
        integer: true,
        min: 1,
        max: MOST_CLIENTS,
      }),
      duration: number({ label: 'Duration', help: "On the fleet's own clock.", unit: 's', default: 420, above: 0 }),
    },
  ),
  ...only(
    { profile: ['trace'] },
    {
      file: text({
        label: 'CSV file',
        help: "A path, from Node-RED's user folder. A file that you pick or drop is copied to `headroom/traces` there.",
        placeholder: 'the trace comes in msg.payload',
      }),
      timeColumn: text({
        label: 'Time column',
        help: 'The heading or the number of the column with the times, or `none`.',
        placeholder: 'the only one',
      }),
      column: text({
        label: 'Column',
        help: 'The heading or the number of the column with the load.',
        placeholder: 'the only one',
      }),
      series: text({
        label: 'Series',
        help: 'Which to play, where the rows belong to several. `*` plays all rows as one.',
        placeholder: 'the only one',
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
        help: 'Needed only when the file could be read either way.',
        choices: { ...detected, point: 'Point: 1,234.5', comma: 'Comma: 1.234,5' },
        default: 'auto',
        advanced: true,
      }),
      dateOrder: choice({
        label: 'Date order',
        help: 'Needed only when the file could be read either way.',
        choices: { ...detected, dmy: 'Day first', mdy: 'Month first', ymd: 'Year first' },
        default: 'auto',
        advanced: true,
      }),
      timeUnit: choice({
        label: 'Time unit',
        help: 'Of times that are plain numbers.',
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
        help: 'Scales the trace so that its highest value is this.',
        unit: 'clients',
        placeholder: 'as it is',
        above: 0,
      }),
      speed: number({
        label: 'Play at',
        help: 'Seconds of the trace in each second of the run.',
        unit: '× its pace',
        default: 1,
        above: 0,
      }),
    },
  ),
  warmup: number({
    label: 'Warm up for',
    help: 'The first level is held this long before the run, so that the loop has settled. That time is not scored.',
    unit: 's',
    default: 0,
    min: 0,
  }),
  repeat: flag({ label: 'Repeat', help: 'Play the load round and round, until `stop`.' }),
  think: number({
    label: 'Think time',
    help: "A client's rest between an answer and its next request. With 0, one client saturates a local service.",
    unit: 's',
    default: 1,
    min: 0,
  }),
  method: choice({
    label: 'Method',
    help: 'Of every request.',
    choices: { GET: 'GET', POST: 'POST', PUT: 'PUT', PATCH: 'PATCH', DELETE: 'DELETE', HEAD: 'HEAD' },
    default: 'GET',
    advanced: true,
  }),
  body: text({
    label: 'Body',
    help: 'Of every request.',
    multiline: true,
    when: { method: ['POST', 'PUT', 'PATCH'] },
    advanced: true,
  }),
  headers: object({
    label: 'Headers',
    help: 'Of every request.',
    placeholder: '{"content-type": "text/xml"}',
    advanced: true,
  }),
  authorization: credential({
    label: 'Authorization',
    help: 'The value of that header, kept out of the flow.',
    advanced: true,
  }),
  timeout: number({
    label: 'Timeout',
    help: 'A request that takes longer has failed.',
    unit: 's',
    default: 10,
    min: 0.01,
    advanced: true,
  }),
};
