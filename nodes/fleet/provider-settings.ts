/** The settings of a fleet that apply only to some providers. */
import { choice, credential, number, object, only, text } from '../kit/settings';

const NAME = { pattern: '[a-z0-9][a-z0-9.-]*', name: 'a Kubernetes name: lower-case letters, digits, - and .' };
export const count = { unit: 'instances', integer: true, max: 1000 };

export const local = {
  service: choice({
    label: 'Run',
    help: 'The demo service answers EPCIS queries at /events, and needs nothing installed. The demo worker takes 0.1 s for each message of a RabbitMQ queue.',
    choices: { command: 'My command', demo: 'The demo service', 'demo-worker': 'The demo queue worker' },
    default: 'command',
    when: { provider: ['process'] },
  }),
  image: text({
    label: 'Image',
    help: 'The image of the containers. If it is missing, the fleet pulls it, unless that needs a login.',
    placeholder: 'nginx:alpine',
    required: true,
    format: {
      pattern: '\\w[\\w.:-]*(/\\w[\\w.:-]*)*(@sha256:[\\da-f]+)?',
      name: 'an image name, such as nginx:alpine',
    },
    when: { provider: ['docker'] },
  }),
  command: text({
    label: 'Command',
    help: "A shell command that runs one instance, in the foreground. An HTTP service listens on the port in `$PORT`. For Docker, it replaces the image's entry point; leave it empty to run the image as it is.",
    placeholder: 'node server.js',
    requiredWhen: { provider: ['process'] },
    when: { provider: ['process', 'docker'], service: ['command'] },
  }),
  allowance: number({
    label: 'CPU allowance',
    help: 'The CPU use that counts as 100 % for one instance. Containers and the demo service are also limited to it.',
    unit: '% of a core',
    default: 100,
    min: 1,
    max: 100_000,
    when: { provider: ['process', 'docker'] },
    advanced: true,
  }),
  ...only(
    { provider: ['process'], service: ['demo'] },
    {
      demoBoot: number({
        label: 'Boot delay',
        help: 'How long the demo service takes to start.',
        unit: 's',
        default: 10,
        min: 0,
      }),
      demoWork: choice({
        label: 'Queries need',
        help: 'With Waiting, queries are served one after another and use almost no CPU, as if they waited for a database.',
        choices: { cpu: 'CPU', io: 'Waiting' },
        default: 'cpu',
        advanced: true,
      }),
      demoCapacity: number({
        label: 'Capacity',
        help: 'How many queries one instance of the demo service can answer.',
        unit: 'a second',
        default: 96,
        min: 1,
        max: 1000,
        advanced: true,
      }),
    },
  ),
  ...only(
    { provider: ['process'], service: ['demo-worker'] },
    {
      demoUrl: credential({
        label: 'Broker URL',
        help: 'The broker of the demo worker. If this is empty, it uses amqp://localhost.',
        visible: true,
      }),
      demoQueue: text({ label: 'Queue', help: 'The queue that the demo worker empties.', default: 'headroom.jobs' }),
    },
  ),
  ...only(
    { provider: ['process', 'docker'], service: ['command'] },
    {
      env: object({
        label: 'Environment',
        help: "Environment variables for each instance. For a secret, write `${NAME}` as the value, and it is taken from Node-RED's environment.",
        placeholder: '{"MODE": "production"}',
        advanced: true,
      }),
      cwd: text({
        label: 'Folder',
        help: 'Where the command runs.',
        placeholder: "Node-RED's user folder",
        when: { provider: ['process'] },
        advanced: true,
      }),
    },
  ),
  ...only(
    { provider: ['docker'] },
    {
      network: text({
        label: 'Network',
        help: "With bridge, the port is published on this machine's loopback address. With host, each container gets a free port in PORT. In any other network, the container's own address is used.",
        default: 'bridge',
        advanced: true,
      }),
      socket: text({
        label: 'Socket',
        help: "The Docker daemon's socket.",
        default: '/var/run/docker.sock',
        advanced: true,
      }),
      owner: text({
        label: 'Label',
        help: 'The value of the label headroom.fleet, which marks the containers that this fleet owns. Any Node-RED with the same Label shares them.',
        placeholder: "this node's id, for this Node-RED",
        advanced: true,
      }),
    },
  ),
};

export const kubernetes = only(
  { provider: ['kubernetes'] },
  {
    deployment: text({ label: 'Deployment', help: 'The Deployment to scale.', required: true, format: NAME }),
    namespace: text({
      label: 'Namespace',
      help: "The Deployment's namespace. If this is empty, the fleet uses the namespace of the context, or of Node-RED's own pod.",
      placeholder: "the context's namespace",
      format: NAME,
      advanced: true,
    }),
    kubeconfig: text({
      label: 'Kubeconfig',
      help: 'The path of the kubeconfig file.',
      placeholder: "~/.kube/config, or the pod's account",
      advanced: true,
    }),
    context: text({
      label: 'Context',
      help: 'A context of the kubeconfig.',
      placeholder: 'the current one',
      advanced: true,
    }),
  },
);

export const aws = only(
  { provider: ['aws'] },
  {
    group: text({ label: 'Group', help: 'The name of the EC2 Auto Scaling group.', required: true }),
    region: text({ label: 'Region', help: "The group's region.", placeholder: 'from AWS_REGION', advanced: true }),
    accessKeyId: credential({
      label: 'Access key',
      help: "If this is empty, the AWS SDK finds credentials itself, for example from the instance's role.",
      visible: true,
      advanced: true,
    }),
    secretAccessKey: credential({
      label: 'Secret key',
      help: 'The secret that belongs to the access key.',
      advanced: true,
    }),
    endpoint: text({
      label: 'Endpoint',
      help: 'The URL of a service to use instead of AWS, such as a test server.',
      placeholder: 'AWS itself',
      format: { pattern: 'https?://[^\\s@]+', name: 'a URL without a password' },
      advanced: true,
    }),
  },
);
