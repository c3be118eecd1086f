// What a fleet decides, case by case, with default settings and on a clock that the test turns.
import assert from 'node:assert/strict';
import { describe, test } from 'node:test';
import { compareErrors } from '#src/fleet/core/error-rates';
import { routable } from '#src/fleet/core/health';
import { World } from '#support/fleet-world';

const failures = (world) => world.events.filter(({ event }) => event === 'failed');
const programsOf = (world) => [...world.instances.values()].map(({ version }) => version.split('-')[0]);
const steady = (kind, count, settings) => new World(kind, settings).run(1).command(count).run(100);

describe('it does no harm', () => {
  for (const kind of ['process', 'flow', 'aws', 'kubernetes']) {
    test(`${kind}: 14 instances found under a Max of 10 are held, until the user says otherwise`, () => {
      const world = new World(kind, {}, 14).run(5).decide(10).run(600).decide(3).redeploy().run(600);
      assert.equal(world.instances.size, 14);
      assert.match(world.warning, /^Raise Max.*14 instances, and Max is 10/);
      assert.equal(world.command(12).run(10).decide(5).run(10).instances.size, 12);
      assert.equal(world.redeploy({ max: 12 }).run(5).warning, undefined);
      assert.equal(world.decide(5).run(10).instances.size, 5);
      assert.equal(world.redeploy({ max: 2 }).run(10).instances.size, 2);
    });

    test(`${kind}: a dry run creates and removes nothing`, () => {
      for (const running of [0, 14]) {
        const world = new World(kind, { min: 3, shadow: true }, running).run(5).decide(5);
        for (const instance of [...world.instances.values()].slice(0, 1)) instance.fault = 'hung';
        world.run(1000);
        assert.deepEqual([world.created, world.retired, world.instances.size], [[], [], running]);
      }
    });
  }

  test('one more, asked for before the first listing, is one more than what runs', () => {
    const world = new World('aws', {}, 8);
    world.supervisor.resize(world.wanted + 1, { by: 'command', increment: 1 });
    assert.equal(world.decide(1).run(10).instances.size, 9);
  });

  test('pods that are not ready are left to Kubernetes, whatever a policy makes of no load', () => {
    for (const seenReady of [5, 0]) {
      const world = new World('kubernetes', {}, 10).run(seenReady);
      world.dependencyDown = true;
      world.run(5).decide(1).run(3600);
      assert.deepEqual([world.retired, failures(world)], [[], []]);
      world.dependencyDown = false;
      assert.equal(world.run(1).in('ready').length, 10);
    }
  });

  test('a pod that Kubernetes replaces is no failure, and delays nothing', () => {
    const world = steady('kubernetes', 3);
    for (let round = 0; round < 10; round++) world.crash(world.ids[0]).run(2);
    assert.deepEqual([world.decide(5).run(1).instances.size, failures(world)], [5, []]);
  });

  for (const kind of ['kubernetes', 'aws']) {
    test(`${kind}: a count that someone else sets is followed, and 0 is left alone until a start`, () => {
      const world = steady(kind, 3);
      assert.equal(world.scale(7).run(60).instances.size, 7);
      assert.equal(world.scale(2).run(60).instances.size, 2);
      assert.equal(world.scale(0).run(5).decide(4).run(600).redeploy().run(600).instances.size, 0);
      assert.match(world.warning, /^Send start/);
      world.supervisor.target.start();
      assert.deepEqual([world.run(5).instances.size, failures(world)], [1, []]);
    });
  }

  test('a Deployment that is found at 0 stays there, unless the fleet itself has emptied it', () => {
    assert.equal(new World('kubernetes').run(60).instances.size, 0);
    assert.equal(new World('aws').run(60).instances.size, 1);
    const idle = steady('kubernetes', 2, { min: 0 }).decide(0).run(10).redeploy().run(10);
    assert.equal(idle.instances.size, 0);
    assert.equal(idle.decide(1).run(5).instances.size, 1);
  });

  test('an adopted instance is never judged, and one that the fleet started is, also after a redeploy', () => {
    const world = new World('aws', {}, 4);
    world.instances.get('i1').fault = 'closed';
    world.run(5).decide(5).run(3600).redeploy().run(5);
    assert.deepEqual(world.retired, []);
    world.instances.get('i5').fault = 'hung';
    assert.deepEqual(world.run(60).ids, ['i1', 'i2', 'i3', 'i4', 'i6']);
  });

  test('old containers of which there is no record are not taken for failed boots', () => {
    for (const edit of [{}, { program: 'good' }]) {
      const world = new World('process', {}, 4).redeploy(edit);
      world.dependencyDown = true;
      assert.deepEqual(world.run(200).retired, []);
      assert.match(world.warning, /^Check what the instances share/);
    }
  });

  test('instances that Node-RED cannot reach at all are not taken to have failed', () => {
    const world = new World('aws').run(1);
    world.instances.get('i1').fault = 'unreachable';
    assert.deepEqual(world.run(3600).retired, []);
    assert.match(world.warning, /^Let Node-RED reach/);
  });

  test('protected instances stay, and the others go in their place', () => {
    const world = new World('aws', {}, 4);
    for (const id of ['i3', 'i4']) world.instances.get(id).protected = true;
    assert.deepEqual(world.run(5).command(1).run(60).ids, ['i3', 'i4']);
    assert.match(world.warning, /^Turn off scale-in protection/);
    assert.throws(() => world.supervisor.replace('i3'), /protection of i3/);
  });

  test('an instance that cannot be removed goes back into service', () => {
    const world = steady('aws', 2);
    world.providerRefuses = true;
    assert.equal(world.decide(1).run(200).in('ready').length, 2);
    assert.equal(failures(world).length, 1);
    world.providerRefuses = false;
    assert.equal(world.run(400).instances.size, 1);
  });
});

describe('it heals', () => {
  for (const fault of ['hung', 'closed']) {
    test(`an instance that is ${fault} stops counting as ready, and is replaced within a minute, also at Max`, () => {
      const world = steady('process', 3, { max: 3 });
      world.instances.get('i2').fault = fault;
      assert.equal(world.run(3).in('ready').length, 2);
      assert.match(world.warning, /i2 is unhealthy/);
      assert.deepEqual(
        world
          .run(50)
          .in('ready')
          .map(({ id }) => id),
        ['i1', 'i3', 'i4'],
      );
      assert.match(failures(world)[0].reason, new RegExp(`unhealthy for 20 s: it is ${fault}`));
    });
  }

  test('a pause of ten seconds costs no instance', () => {
    const world = steady('process', 1);
    world.instances.get('i1').fault = 'hung';
    world.run(10).instances.get('i1').fault = undefined;
    assert.deepEqual([world.run(60).retired, world.in('ready').length], [[], 1]);
  });

  test('when most fail at once it holds and says so, and does not blame the last to recover', () => {
    const world = steady('process', 3);
    world.dependencyDown = true;
    world.run(5).decide(1).run(200);
    assert.match(world.warning, /^Check what the instances share/);
    assert.equal(routable(world.supervisor.roster.all()).length, 3);
    world.dependencyDown = false;
    world.instances.get('i3').fault = 'status';
    world.run(10).instances.get('i3').fault = undefined;
    assert.deepEqual([world.run(60).retired, world.ids, world.warning], [[], ['i1', 'i2', 'i3'], undefined]);
  });

  test('after five minutes of that a spare is tried, and only one that works leads to replacements', () => {
    const deadlocked = steady('process', 3);
    for (const instance of deadlocked.instances.values()) instance.fault = 'hung';
    assert.deepEqual(deadlocked.run(290).ids, ['i1', 'i2', 'i3']);
    assert.deepEqual(
      deadlocked
        .run(120)
        .in('ready')
        .map(({ id }) => id),
      ['i4', 'i5', 'i6'],
    );

    const waiting = steady('process', 3);
    waiting.dependencyDown = true;
    assert.deepEqual(waiting.run(3600).ids.slice(0, 3), ['i1', 'i2', 'i3']);
  });

  test('a lone instance whose health path fails serves on, until a spare does better', () => {
    const world = steady('process', 1, { max: 1 });
    world.dependencyDown = true;
    assert.deepEqual(
      routable(world.run(2000).supervisor.roster.all()).map(({ id }) => id),
      ['i1'],
    );

    const sick = steady('process', 1, { max: 1 });
    sick.instances.get('i1').fault = 'status';
    assert.deepEqual(sick.run(40).ids, ['i2']);
  });

  test('an instance that recovers keeps its place, and the spare goes', () => {
    const world = steady('process', 1, { max: 1 });
    world.dependencyDown = true;
    assert.deepEqual(world.run(60).ids, ['i1', 'i2']);
    world.dependencyDown = false;
    assert.deepEqual(world.run(60).ids, ['i1']);
  });

  test('replace starts the new instance first, and waits for its trial', () => {
    for (const kind of ['process', 'kubernetes']) {
      const world = steady(kind, 2, { max: 2 });
      world.supervisor.replace('i1');
      assert.deepEqual(world.run(10).ids, ['i1', 'i2', 'i3']);
      assert.deepEqual([world.run(20).ids, world.wanted], [['i2', 'i3'], 2]);
    }
  });

  test('a start that keeps failing is tried later each time, and is never shown as well', () => {
    const world = new World('process', { program: 'crashing' }).run(20);
    for (let second = 0; second < 200; second++) assert.match(world.run(1).warning, /^an instance is gone/);
    const gaps = world.created.slice(1).map(({ at }, index) => at - world.created[index].at);
    assert.deepEqual(gaps, [5, 6, 8, 12, 20, 36, 68]);
  });

  test('a boot that never ends gets advice in seconds, and is given up at the boot timeout', () => {
    const world = new World('process', { program: 'deaf' });
    assert.match(world.run(8).warning, /^Listen on \$PORT/);
    assert.match(failures(world.run(600))[0].reason, /not ready after 10 min: nothing listens/);
  });
});

describe('it rolls out safely', () => {
  for (const [count, max] of [
    [3, 10],
    [3, 3],
    [1, 1],
  ]) {
    test(`${count} under a Max of ${max} are replaced one by one, with never fewer ready, across redeploys`, () => {
      const world = steady('process', count, { max }).redeploy({ program: 'slow' });
      for (let second = 1; second < 400; second++) {
        if (second % 70 === 0) world.redeploy();
        assert.ok(world.run(1).in('ready').length >= count && world.instances.size <= max + 1);
      }
      assert.deepEqual(programsOf(world), Array(count).fill('slow'));
    });
  }

  for (const [program, reason] of [
    ['crashing', /is gone/],
    ['erring', /100 % errors, and the old has 0 %/],
    ['flaky', /20 % errors, and the old has 0 %/],
    ['deaf', /not ready after/],
  ]) {
    test(`a version that is ${program} stops the rollout, and the old one goes on serving and scaling`, () => {
      const world = steady('process', 3).redeploy({ program }).run(700);
      assert.deepEqual(world.ids, ['i1', 'i2', 'i3']);
      assert.match(world.warning, /^Correct the new version/);
      assert.match(world.warning, reason);
      assert.deepEqual(programsOf(world.crash('i1').decide(5).run(10)), Array(5).fill('good'));
      assert.deepEqual(programsOf(world.redeploy({ program: 'slow' }).run(600)), Array(5).fill('slow'));
    });
  }

  test('a version that fails after its trial is rolled back', () => {
    const world = steady('process', 3).redeploy({ program: 'late' }).run(300);
    assert.deepEqual([programsOf(world), world.in('ready').length], [Array(3).fill('good'), 3]);
  });

  test('a version that errs as much as the old one is rolled out', () => {
    const world = steady('process', 2, { program: 'flaky' }).redeploy({ program: 'flaky' }).run(60);
    assert.deepEqual(world.ids, ['i3', 'i4']);
  });

  test('while a version is unproven, more instances are of the old one', () => {
    const world = steady('process', 2).redeploy({ program: 'deaf' }).run(5).decide(5).run(5);
    assert.deepEqual(programsOf(world).sort(), ['deaf', ...Array(5).fill('good')]);
  });

  test('a corrected command takes over at once from one that never listened', () => {
    const world = steady('process', 3, { program: 'deaf', max: 3 }).redeploy({ program: 'good' }).run(6);
    assert.deepEqual([programsOf(world), world.in('ready').length], [Array(3).fill('good'), 3]);
  });

  test('errors count when they are significant and of some size', () => {
    const of = (failed, total) => ({ failed, served: total - failed });
    assert.equal(compareErrors(of(8, 8), of(0, 8)), 'worse');
    assert.equal(compareErrors(of(1, 1), of(0, 200)), 'doubtful');
    assert.equal(compareErrors(of(12, 100), of(30, 300)), 'no worse');
    assert.equal(compareErrors(of(50, 100_000), of(0, 300_000)), 'no worse');
    assert.equal(compareErrors(of(5, 5), of(0, 0)), 'no worse');
  });
});

describe('it remembers what works', () => {
  const asleep = () => steady('process', 1, { min: 0 }).command(0).run(10);
  const rolledOut = (count, program = 'slow') =>
    steady('process', count)
      .redeploy({ program })
      .run(60 * count);

  for (const program of ['erring', 'sick', 'crashing']) {
    test(`a version that is ${program} fails its trial in a sleeping fleet, with no user's request`, () => {
      const world = Object.assign(asleep(), { requestRate: 0 }).redeploy({ program });
      for (let second = 0; second < 60; second++) {
        const routed = routable(world.run(1).supervisor.roster.all());
        if (program !== 'crashing') assert.ok(routed.every(({ outdated }) => outdated));
        assert.doesNotMatch(world.warning ?? '', /Health path/);
      }
      assert.match(world.warning, /^Correct the new version; rollout stopped/);
      assert.deepEqual([world.ids, programsOf(world.decide(2).run(5))], [[], ['good', 'good']]);
    });
  }

  test('a good version passes its trial in a sleeping fleet, which then sleeps again', () => {
    const world = asleep().redeploy({ program: 'slow' }).run(30);
    assert.deepEqual(programsOf(world), ['slow']);
    assert.deepEqual([world.run(60).ids, world.warning], [[], undefined]);
    assert.deepEqual(programsOf(world.decide(3).run(1)), Array(3).fill('slow'));
  });

  for (const program of ['late', 'decaying']) {
    test(`a version that is ${program} gives way to the proven one, though no instance of that is left`, () => {
      const world = steady('process', 1, { max: 1 }).redeploy({ program }).run(22);
      assert.deepEqual(programsOf(world), [program]);
      assert.deepEqual(programsOf(world.restart().run(120)), ['good']);
    });
  }

  test('a version whose health path fails after its trial gives way, however long the proven one takes to boot', () => {
    for (const count of [1, 3]) {
      const world = rolledOut(count);
      world.changedPrograms = { good: { boot: 10 }, slow: { fault: 'status' } };
      world.instances.forEach((instance) => (instance.fault = 'status'));
      const { length } = world.created;
      assert.deepEqual(programsOf(world.run(150)), Array(count).fill('good'));
      assert.ok(world.created.length - length <= count + 1);
    }
  });

  test('an instance that was added while another hung counts as the second failure', () => {
    const world = rolledOut(1);
    world.changedPrograms.slow = { boot: 1 };
    for (let hangs = 0; hangs < 2; hangs++) {
      world.instances.get(world.ids[0]).fault = 'hung';
      world.run(5).decide(2).run(20);
    }
    assert.match(world.warning, /rollout stopped/);
  });

  test('crashes that are far apart are healed with the new version', () => {
    const world = rolledOut(1);
    for (let crashes = 0; crashes < 3; crashes++) world.crash(world.ids[0]).run(700);
    assert.deepEqual(programsOf(world), ['slow']);
    assert.ok(world.created.every(({ version }) => !version));
  });

  describe('after hours of service', () => {
    const established = (count) => {
      const world = rolledOut(count);
      world.now += 7200;
      world.changedPrograms.good = { boot: 5 };
      return world.run(1).redeploy().run(30);
    };
    const change = (world, behaviour) => world.instances.forEach((instance) => Object.assign(instance, behaviour));

    for (const behaviour of [
      { lifetime: 1, boot: 5 },
      { lifetime: 3 },
      { lifetime: 90 },
      { errorRate: 1 },
      { fault: 'status' },
      { fault: 'hung' },
    ]) {
      const what = JSON.stringify(behaviour);
      test(`a version whose fresh instances fail too (${what}) gives way to the proven one`, () => {
        for (const count of [1, 3]) {
          const world = established(count);
          world.changedPrograms.slow = behaviour;
          change(world, behaviour);
          assert.deepEqual(programsOf(world.run(behaviour.fault === 'hung' ? 1400 : 400)), Array(count).fill('good'));
          assert.match(world.restart().run(30).warning, /rollout stopped/);
        }
      });

      test(`a failure that fresh instances do not have (${what}) is healed with the same version`, () => {
        for (const count of [1, 3]) {
          const world = established(count);
          change(world, behaviour);
          assert.deepEqual([programsOf(world.run(400)), world.warning], [Array(count).fill('slow'), undefined]);
        }
      });

      test(`a failure that both versions share (${what}) rejects neither`, () => {
        for (const count of [1, 3]) {
          for (const seconds of [10, 100, 500]) {
            const world = established(count);
            const healthy = { lifetime: undefined, errorRate: 0, fault: undefined };
            world.changedPrograms = { good: { boot: 5, ...behaviour }, slow: behaviour };
            change(world, behaviour);
            world.run(seconds).changedPrograms = {};
            change(world, healthy);
            assert.deepEqual([programsOf(world.run(600)), world.warning], [Array(count).fill('slow'), undefined]);
            assert.ok(world.created.length < 60);
          }
        }
      });
    }
  });

  for (const outage of ['dependencyDown', 'requestsFail']) {
    test(`an outage that both versions share (${outage}) rejects neither`, () => {
      for (const count of [1, 3]) {
        for (const seconds of [10, 60, 200]) {
          const world = rolledOut(count);
          const { ids } = world;
          Object.assign(world, { [outage]: true }).run(seconds);
          Object.assign(world, { [outage]: false }).run(200);
          assert.deepEqual([world.ids, world.warning], [ids, undefined]);
        }
      }
    });
  }

  test('a rejected version is tried again at a start, and when the proven one can no longer run', () => {
    const world = steady('process', 1).redeploy({ program: 'crashing' }).run(30).redeploy().run(30);
    const trials = () => world.created.filter(({ version, at }) => !version && at > 101).length;
    assert.equal(trials(), 1);
    world.supervisor.start();
    assert.equal(world.run(30) && trials(), 2);
    for (let crashes = 0; crashes < 10; crashes++) world.crash(world.ids[0]).run(3);
    assert.ok(trials() > 2);
  });
});

test('edits, restarts, healing and rollouts are recorded as adjustments, and a plain redeploy is not', () => {
  const world = new World('process').run(5).command(2).run(100).redeploy().run(5).redeploy({ min: 3 }).run(100);
  world.crash('i1').run(5).command(5).run(5).restart().run(30).redeploy({ program: 'erring' }).run(30);
  assert.deepEqual(
    world.adjustments.map(({ from, to, reason }) => `${from} ${to} ${reason.split(/[,:]/)[0]}`),
    [
      '0 1 the fleet has started',
      '2 3 the settings were edited',
      '3 3 i1 has failed',
      '5 3 after a restart',
      '3 3 the new version has failed',
    ],
  );
});

test('events carry the reason of the decision that caused them', () => {
  const world = steady('process', 1).decide(2).run(5).decide(1).run(5);
  const told = world.events.filter(({ reason }) => reason === 'the policy says so').map(({ event }) => event);
  assert.deepEqual(told, ['booting', 'draining', 'removed']);
});
