import { broker } from '../amqp/broker';
import { choice, config, flag, number, only, text, type Options } from '../kit/settings';
import { aws, count, kubernetes, local } from './provider-settings';
import { simulated } from './simulated-settings';

const SHARED = ['kubernetes', 'aws', 'flow'];
const LIVE = ['process', 'docker', 'kubernetes', 'aws', 'flow'];

export const settings = {
  provider: choice({
    label: 'Provider',
    help: 'Where the instances run.',
    choices: {
      process: 'Local processes',
      simulated: 'Simulated',
      docker: 'Docker',
      kubernetes: 'Kubernetes',
      aws: 'AWS Auto Scaling',
      flow: 'My own flow',
    },
    default: 'process',
  }),
  ...local,
  ...kubernetes,
  ...aws,
  ...simulated,
  role: choice({
    label: 'Instances are',
    help: 'A worker has no port. It is ready once it runs, and gets SIGTERM and the drain time to finish.',
    choices: { http: 'HTTP services', worker: 'Queue workers' },
    default: 'http',
    when: { provider: ['process', 'docker', 'kubernetes', 'aws'], service: ['command'] },
  }),
  port: number({
    label: 'Port',
    help: 'The port that an instance listens on.',
    default: 80,
    integer: true,
    min: 1,
    max: 65535,
    when: { provider: ['docker', 'kubernetes', 'aws'], role: ['http'] },
  }),
  healthPath: text({
    label: 'Health path',
    help: 'An instance is healthy while this path answers 2xx.',
    placeholder: 'none: while its port answers',
    format: { pattern: '/[!-~]*', name: 'a path that begins with /' },
    when: { provider: LIVE, role: ['http'], service: ['command'] },
  }),
  min: number({
    ...count,
    label: 'Min',
    help: 'With 0, a planner wakes the fleet for a request at its proxy or a message in its queue.',
    default: 1,
    min: 0,
  }),
  max: number({
    ...count,
    label: 'Max',
    help: 'Draining instances count too. A rollout or a replacement may add one spare.',
    default: 10,
    min: 'min',
  }),
  autoStart: flag({
    label: 'Start on deploy',
    help: "Otherwise it waits for an allocator's `start`. A fleet that was stopped stays stopped.",
    default: true,
  }),
  lock: config(broker, {
    label: 'Lock',
    help: 'With two Node-REDs on one fleet, a RabbitMQ that both reach. Only the holder of the lock acts.',
    when: { provider: SHARED },
    advanced: true,
  }),
  lockName: text({
    label: 'Lock name',
    help: 'Fleets with the same lock name on one broker share a lock.',
    placeholder: "the Deployment, the group, or this fleet's name",
    when: { provider: SHARED },
    advanced: true,
  }),
  bootSeconds: number({
    label: 'Boot time',
    help: 'From asking for an instance until it is ready. 150 s is simulated, and assumed until a real boot is seen.',
    unit: 's',
    placeholder: 'learned from real boots',
    min: 0,
    advanced: true,
  }),
  ...only(
    { provider: LIVE },
    {
      drainSeconds: number({
        label: 'Drain time',
        help: 'How long an instance has to finish its work before it is ended by force. With a queue monitor, a worker with a job gets up to 30 minutes.',
        unit: 's',
        default: 30,
        min: 0,
        advanced: true,
      }),
      bootTimeout: number({
        label: 'Boot timeout',
        help: 'An instance that the fleet has started is replaced if it is not ready by then.',
        unit: 's',
        default: 600,
        min: 0.1,
        advanced: true,
      }),
      healthTimeout: number({
        label: 'Health timeout',
        help: 'An instance that the fleet has started is replaced once it has failed its checks for this long.',
        unit: 's',
        default: 20,
        min: 0.1,
        advanced: true,
      }),
      trialSeconds: number({
        label: 'Trial time',
        help: 'How long a replacement must stay ready before the instance that it replaces goes.',
        unit: 's',
        default: 15,
        min: 0,
        advanced: true,
      }),
      warmupSeconds: number({
        label: 'Warm-up',
        help: "A new instance's CPU is ignored for this long after it is ready.",
        unit: 's',
        default: 5,
        min: 0,
        advanced: true,
      }),
    },
  ),
  pollSeconds: number({
    label: 'List every',
    help: 'How often the flow is asked for its instances; four times as often while the fleet changes.',
    unit: 's',
    default: 5,
    min: 0.1,
    when: { provider: ['flow'] },
    advanced: true,
  }),
};

export type FleetOptions = Options<typeof settings>;
