// npm run suite -- aws. moto invents 10.x addresses, so a deployed fleet gets its answers with loopback in their place.
import assert from 'node:assert/strict';
import { once } from 'node:events';
import { createServer } from 'node:http';
import { text } from 'node:stream/consumers';
import { after, before, describe, test } from 'node:test';
import { AutoScaling } from '@aws-sdk/client-auto-scaling';
import { CloudWatch } from '@aws-sdk/client-cloudwatch';
import { EC2 } from '@aws-sdk/client-ec2';
import { ThreadedProvider } from '#src/fleet/providers/threaded';
import { listed, providerContract, signal } from '#support/contract';
import { scratchFolder } from '#support/install';
import { scenariosIn } from '#support/fleet-scenarios';
import { startNodeRed } from '#support/node-red';
import { end, tethered } from '#support/tether';
import { freePort, sleep, until } from '#support/wait';

process.env.AWS_EC2_METADATA_DISABLED = 'true';
const program = process.env.MOTO_SERVER;

describe('on moto', () => {
  const credentials = { accessKeyId: 'testing', secretAccessKey: 'testing' };
  let server,
    config,
    scaling,
    ec2,
    groups = 0;
  before(async () => {
    assert.ok(program, 'Run this with: npm run suite -- aws');
    const port = await freePort();
    let log = '';
    server = tethered(program, ['-H', '127.0.0.1', '-p', port], { PATH: process.env.PATH, HOME: scratchFolder() });
    for (const stream of [server.stdout, server.stderr]) stream.on('data', (text) => (log = (log + text).slice(-4000)));
    config = { region: 'eu-west-1', endpoint: `http://127.0.0.1:${port}`, credentials };
    const isUp = () => {
      if (server.signalCode) throw new Error(`moto did not start:\n${log}`);
      return fetch(`${config.endpoint}/moto-api/`).catch(() => false);
    };
    await until(isUp, 'moto to start', 90);
    [scaling, ec2] = [new AutoScaling(config), new EC2(config)];
    const { Images } = await ec2.describeImages({});
    await scaling.createLaunchConfiguration({
      LaunchConfigurationName: 'small',
      ImageId: Images[0].ImageId,
      InstanceType: 't3.micro',
    });
  });
  after(() => server && end(server));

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
  const open = (group, endpoint = config.endpoint) =>
    new ThreadedProvider({
      kind: 'aws',
      options: { region: config.region, endpoint, ...credentials, group, http: true, port: 8080 },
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
    await assert.rejects(provider.create(1, undefined, signal()), /own maximum size.*it is 1/);
    await assert.rejects(provider.remove(id, 1, signal()), /own minimum size.*it is 1/);
    await assert.rejects(missing.list(signal()), /Check Group and Region: .* group none in eu-west-1$/);
  });

  /** An endpoint that passes calls on to moto, and its answers through `change`. No address in them is off loopback. */
  async function relay(t, change = (answer) => answer) {
    const relaying = createServer(async (request, response) => {
      const { authorization, 'content-type': type } = request.headers;
      const call = { method: 'POST', headers: { authorization, 'content-type': type }, body: await text(request) };
      const answer = await fetch(config.endpoint, call);
      const onLoopback = (await answer.text()).replace(/\b\d+\.\d+\.\d+\.\d+\b/g, '127.0.0.1');
      response.writeHead(answer.status).end(change(onLoopback));
    });
    await once(relaying.listen(0, '127.0.0.1'), 'listening');
    t.after(() => relaying.close());
    return `http://127.0.0.1:${relaying.address().port}`;
  }

  test('a group whose capacity is not a count of instances is refused', async (t) => {
    const group = await newGroup({ DesiredCapacity: 1 });
    const weights = '<Overrides><member><WeightedCapacity>4</WeightedCapacity></member></Overrides>';
    for (const [place, addition] of [
      ['<InstanceId>', '<WeightedCapacity>4</WeightedCapacity>'],
      ['<MaxSize>', '<DesiredCapacityType>vcpu</DesiredCapacityType>'],
      ['<MaxSize>', `<MixedInstancesPolicy><LaunchTemplate>${weights}</LaunchTemplate></MixedInstancesPolicy>`],
    ]) {
      const provider = open(group, await relay(t, (answer) => answer.replace(place, addition + place)));
      t.after(() => provider.close());
      await assert.rejects(listed(provider), /is not a count of instances/);
    }
  });

  describe('in a deployed flow', { concurrency: true }, () => {
    let red, deployFleet;
    before(async () => {
      red = await startNodeRed({ env: { AWS_ACCESS_KEY_ID: 'testing', AWS_SECRET_ACCESS_KEY: 'testing' } });
      deployFleet = scenariosIn(red);
    });
    after(() => red?.stop());

    const idsIn = async (group) => {
      const { AutoScalingGroups } = await scaling.describeAutoScalingGroups({ AutoScalingGroupNames: [group] });
      return AutoScalingGroups[0].Instances.map(({ InstanceId }) => InstanceId).sort();
    };
    async function fleetOf(t, group, settings) {
      const place = { provider: 'aws', region: config.region, endpoint: await relay(t), group };
      return deployFleet(t, { ...place, ...settings }, { monitor: { interval: 0 } });
    }

    test('adopted instances that do not answer outlive the boot timeout', async (t) => {
      const group = await newGroup({ DesiredCapacity: 3 });
      const ids = await idsIn(group);
      const fleet = await fleetOf(t, group, { port: await freePort(), bootTimeout: 1 });
      await fleet.status(/^Check i-.*nothing listens/);
      await sleep(11_000);
      assert.deepEqual([await idsIn(group), fleet.events('draining')], [ids, []]);
    });

    test('scale-in protection is honoured, by a count and by stop', async (t) => {
      const group = await newGroup({ DesiredCapacity: 3 });
      const InstanceIds = (await idsIn(group)).slice(0, 2);
      await scaling.setInstanceProtection({ AutoScalingGroupName: group, InstanceIds, ProtectedFromScaleIn: true });
      const fleet = await fleetOf(t, group, { role: 'worker' });
      await fleet.status(/^3 ready$/);
      await fleet.send(1);
      await fleet.status(/^Turn off scale-in protection, .* go down to 1.* 2 ready$/);
      await fleet.send('stop');
      await fleet.status(/go down to 0/);
      assert.deepEqual(await idsIn(group), InstanceIds);
    });

    test('a started fleet is not resumed in another region', async (t) => {
      const fleet = await fleetOf(t, await newGroup(), { role: 'worker', autoStart: false });
      await fleet.send('start');
      await fleet.status(/^1 ready$/);
      await fleet.edit({ region: 'us-east-1' });
      await fleet.status(/^stopped: send start$/);
    });
  });
});
