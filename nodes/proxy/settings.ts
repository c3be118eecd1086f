import { fleet } from '../fleet/fleet';
import { tlsConfig } from '../kit/common';
import { choice, config, flag, list, number, text, type Setting } from '../kit/settings';

const timeLimit = (label: string, seconds: number, help: string): Setting<number> =>
  number({ label, help, unit: 's', default: seconds, min: 0.1, advanced: true });

const count = { integer: true, min: 1, advanced: true };

export const settings = {
  host: text({
    label: 'Address',
    help: 'The address to listen on. Enter 0.0.0.0 to accept requests from other machines.',
    default: '127.0.0.1',
    format: { pattern: '[\\w.:%-]+', name: 'an IP address or a host name' },
  }),
  port: number({
    label: 'Port',
    help: 'The port that clients call. With 0, the proxy takes any free port, and shows it in the status.',
    default: 8080,
    integer: true,
    min: 0,
    max: 65535,
  }),
  fleet: config(fleet, { label: 'Fleet', help: 'Requests go to the ready instances of this fleet.' }),
  backends: list({
    label: 'Back ends',
    help: 'If you choose no fleet, requests go to these URLs.',
    placeholder: 'http://127.0.0.1:3001',
    multiline: true,
    format: { pattern: 'https?://[^\\s/?#@\\\\]+/?', name: 'URLs such as http://host:3001, with no path or password' },
  }),
  healthPath: text({
    label: 'Health path',
    help: 'A path that answers 2xx while a fixed back end is healthy. A fleet uses its own Health path instead.',
    placeholder: 'none',
    format: { pattern: '/[!-~]*', name: 'a path such as /health' },
    advanced: true,
  }),
  autoStart: flag({
    label: 'Start on deploy',
    help: 'If this is off, the port stays closed until the fleet is started, or until the proxy is sent `start`.',
    default: true,
    advanced: true,
  }),
  monitorPaths: list({
    label: 'Monitor paths',
    help: 'A GET or HEAD of these paths neither wakes a fleet nor keeps it awake. A path may end with *.',
    placeholder: '/health, /status/*',
    format: { pattern: '/[!->@-~]*', name: 'paths such as /health, with no query' },
    advanced: true,
  }),
  monitorAgents: list({
    label: 'Monitor agents',
    help: 'A GET or HEAD whose User-Agent contains one of these texts neither wakes a fleet nor keeps it awake.',
    placeholder: 'UptimeRobot, Uptime-Kuma',
    advanced: true,
  }),
  balance: choice({
    label: 'Balance',
    help: 'Least connections suits requests that differ much in cost.',
    choices: { 'round-robin': 'Round robin', 'least-connections': 'Least connections' },
    default: 'round-robin',
    advanced: true,
  }),
  sticky: choice({
    label: 'Sticky sessions',
    help: 'With a cookie, each client stays with one back end while it is up. socket.io needs this, and so do sessions that are kept in memory.',
    choices: { none: 'None', cookie: 'By a cookie' },
    default: 'none',
  }),
  interval: number({
    label: 'Statistics every',
    help: 'How often the node sends its statistics.',
    unit: 's',
    default: 5,
    min: 0.1,
    advanced: true,
  }),
  tls: config(tlsConfig, {
    label: 'TLS for clients',
    help: 'With a certificate and key here, clients call the proxy over HTTPS.',
    advanced: true,
  }),
  backendTls: config(tlsConfig, {
    label: 'TLS to back ends',
    help: 'The CA, client certificate or server name for https back ends.',
    advanced: true,
  }),
  trustForwarded: flag({
    label: 'Behind another proxy',
    help: 'The proxy keeps the Forwarded and X-Forwarded-Proto, -Host and -Port headers that arrive with a request.',
    advanced: true,
  }),
  responseTimeout: timeLimit('Response timeout', 60, 'How long a back end may be silent before the client gets a 504.'),
  streamTimeout: timeLimit(
    'Stream timeout',
    3600,
    'How long a WebSocket, or a response without a Content-Length, may be silent.',
  ),
  headerTimeout: timeLimit('Header timeout', 20, "How long a client may take to send a request's headers."),
  clientTimeout: timeLimit(
    'Client timeout',
    60,
    'How long a client may pause while it sends a request body or reads a response.',
  ),
  waitTimeout: timeLimit('Wait timeout', 3, 'How long a request waits for a back end before it gets a 503.'),
  bootWait: timeLimit(
    'Boot wait',
    600,
    "How long a request waits while the fleet's first instance boots. This replaces Wait timeout during that time.",
  ),
  maxWaiting: number({
    ...count,
    label: 'Waiting requests',
    help: 'How many requests may wait for a back end. Further ones get a 503 at once.',
    default: 1000,
    min: 0,
  }),
  maxPerBackend: number({
    ...count,
    label: 'Per back end',
    help: 'How many requests one back end is given at a time.',
    unit: 'requests',
    placeholder: 'no limit',
  }),
  maxConnections: number({
    ...count,
    label: 'Connections',
    help: 'How many clients may be connected. Further ones get a 503.',
    default: 10_000,
  }),
  maxHeaderBytes: number({
    ...count,
    label: 'Header size',
    help: "The limit on a request's URL and headers together. Above it the client gets a 431.",
    unit: 'bytes',
    default: 16_384,
    min: 1024,
    max: 1_048_576,
  }),
};
