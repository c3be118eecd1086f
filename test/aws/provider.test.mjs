// Against moto on loopback. It invents 10.x addresses, so no fleet here probes or routes to an instance.
import assert from 'node:assert/strict';
import { after, before, describe, test } from 'node:test';
import { AutoScaling } from '@aws-sdk/client-auto-scaling';
import { CloudWatch } from '@aws-sdk/client-cloudwatch';
import { EC2 } from '@aws-sdk/client-ec2';
import { ThreadedProvider } from '#src/fleet/providers/threaded';
import { listed, providerContract, signal } from '#support/contract';
import { scratchFolder } from '#support/install';
import { findProgram } from '#tools/find-program';
import { end, tethered } from '#support/tether';
import { freePort, until } from '#support/wait';

process.env.AWS_EC2_METADATA_DISABLED = 'true';
const program = findProgram('moto_server');

describe('on moto', { skip: !program && 'put moto_server on PATH, or name it in MOTO_SERVER, to run this' }, () => {
  const credentials = { accessKeyId: 'testing', secretAccessKey: 'testing' };
  let server,
    config,
    scaling,
    ec2,
    groups = 0;
  before(async () => {
    const port = await freePort();
    server = tethered(program, ['-H', '127.0.0.1', '-p', port], { PATH: process.env.PATH, HOME: scratchFolder() });
    for (const stream of [server.stdout, server.stderr]) stream.resume();
    config = { region: 'eu-west-1', endpoint: `http://127.0.0.1:${port}`, credentials };
    await until(() => fetch(`${config.endpoint}/moto-api/`).catch(() => false), 'moto to start', 90);
    [scaling, ec2] = [new AutoScaling(config), new EC2(config)];
    const { Images } = await ec2.describeImages({});
    await scaling.createLaunchConfiguration({
      LaunchConfigurationName: 'small',
      ImageId: Images[0].ImageId,
      InstanceType: 't3.micro',
    });
  });
  after(() => end(server));

  async function newGroup(sizes) {
    const AutoScalingGroupName = `group-${++groups}`;
    const group = {
      LaunchConfigurationName: 'small',
      AvailabilityZones: ['eu-west-1a'],
      MinSize: 0,
      MaxSize: 5,
      DesiredCapacity: 0,
    };
    await scaling.createAutoScalingGroup({ AutoScalingGroupName, ...group, ...sizes });
    return AutoScalingGroupName;
  }
  const open = (group) =>
    new ThreadedProvider({
      kind: 'aws',
      options: { region: config.region, endpoint: config.endpoint, ...credentials, group, http: true, port: 8080 },
    });

  providerContract(
    'aws',
    async () => {
      const names = { ours: await newGroup(), theirs: await newGroup() };
      const datum = (Value, id, minutes) => ({
        MetricName: 'CPUUtilization',
        Dimensions: [{ Name: 'InstanceId', Value: id }],
        Value,
        Timestamp: new Date(Date.now() - minutes * 60_000),
      });
      return {
        open: (name) => open(names[name]),
        busy: ([id]) =>
          new CloudWatch(config).putMetricData({
            Namespace: 'AWS/EC2',
            MetricData: [datum(20, id, 7), datum(60, id, 2)],
          }),
        crash: ({ id }) =>
          scaling.terminateInstanceInAutoScalingGroup({ InstanceId: id, ShouldDecrementDesiredCapacity: false }),
      };
    },
    { cpu: [60, 60] },
  );

  test("an instance has its private address, and the group's own limits are named", async (t) => {
    const [provider, missing] = [open(await newGroup({ MinSize: 1, MaxSize: 1, DesiredCapacity: 1 })), open('none')];
    t.after(() => Promise.all([provider.close(), missing.close()]));
    const [{ id, url }] = await listed(provider);
    const { Reservations } = await ec2.describeInstances({ InstanceIds: [id] });
    assert.equal(url, `http://${Reservations[0].Instances[0].PrivateIpAddress}:8080`);
    await assert.rejects(provider.create(1, undefined, signal()), /own maximum size is 1/);
    await assert.rejects(provider.remove(id, 1, signal()), /own minimum size is 1/);
    await assert.rejects(missing.list(signal()), /no Auto Scaling group none/);
  });
});
