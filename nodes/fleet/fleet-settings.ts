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
    help: 'A queue worker has no port, and is ready as soon as it runs. To end it, the fleet sends SIGTERM and waits for the Drain time.',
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
    placeholder: 'none: only the port is checked',
    format: { pattern: '/[!-~]*', name: 'a path that begins with /' },
    when: { provider: LIVE, role: ['http'], service: ['command'] },
    advanced: true,
  }),
  min: number({
    ...count,
    label: 'Min',
    help: 'The smallest number of instances. With 0, a planner starts an instance when a request or a queued message arrives.',
    default: 1,
    min: 0,
  }),
  max: number({
    ...count,
    label: 'Max',
    help: 'The largest number of instances, including those that are draining. A rollout or a replacement may add one more for a while.',
    default: 10,
    min: 'min',
  }),
  autoStart: flag({
    label: 'Start on deploy',
    help: 'If this is off, the fleet waits until an allocator is sent `start`. A fleet that was sent `stop` stays stopped.',
    default: true,
    advanced: true,
  }),
  lock: config(broker, {
    label: 'Lock',
    help: 'If two Node-REDs share this fleet, choose a RabbitMQ broker that both can reach. Only the holder of the lock changes the fleet.',
    when: { provider: SHARED },
    advanced: true,
  }),
  lockName: text({
    label: 'Lock name',
    help: 'Fleets with the same lock name on one broker share a lock.',
    placeholder: 'the Deployment, group or fleet name',
    when: { provider: SHARED },
    advanced: true,
  }),
  bootSeconds: number({
    label: 'Boot time',
    help: 'The time from asking for an instance until it is ready. If this is empty, the fleet assumes 150 s until it has measured a real boot.',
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
        help: 'How long an instance has to finish its work before it is killed. If the fleet has a queue monitor, a worker that has a job gets up to 30 minutes.',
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
        help: 'How long a new instance must stay ready before the instance that it replaces is removed.',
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
    help: 'How often the flow is asked for its instances. While the fleet changes, it is asked four times as often.',
    unit: 's',
    default: 5,
    min: 0.1,
    when: { provider: ['flow'] },
    advanced: true,
  }),
};

export type FleetOptions = Options<typeof settings>;
