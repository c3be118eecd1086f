// A fleet takes away nothing that works, unless a decision, a command or an edit asks for fewer, or a proven replacement
// is serving. What it did not start, it does not judge. It ends up on the last version that works.
// FLEET_RUNS and FLEET_SEED search further.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import fc from 'fast-check';
import { programs, World } from '#support/fleet-world';

const count = fc.nat(12);
const which = fc.nat(20);
const happening = fc.oneof(
  ...Object.entries({
    decide: count,
    command: count,
    scale: count,
    crash: which,
    restart: fc.constant(),
    replace: which,
    protect: which,
    unlist: which,
    fail: fc.tuple(which, fc.constantFrom('hung', 'closed', 'unreachable', undefined)),
    toggle: fc.constantFrom('dependencyDown', 'requestsFail', 'providerDown', 'providerRefuses'),
    edit: fc.record(
      { program: fc.constantFrom(...programs), max: fc.integer({ min: 1, max: 12 }), shadow: fc.boolean() },
      { requiredKeys: [] },
    ),
  }).map(([name, argument]) => fc.tuple(fc.constant(name), argument, fc.constantFrom(0, 1, 2, 5, 18, 40, 400))),
);

/** Watches a world, with its own account of how few instances anyone has asked for. */
function referee(world) {
  const { healedBy, keepsCount } = world.traits;
  const account = { fewest: world.instances.size };
  const pick = (index) => world.instances.get(world.ids[index % world.ids.length]) ?? {};
  const works = (instance) => instance && !world.faultOf(instance);

  // Whether an instance works is taken from the world. One that failed its last check cannot be known to work yet.
  world.onRetire = ({ id, failed }) => {
    const instance = world.instances.get(id);
    const member = world.supervisor.roster.get(id);
    assert.ok(!world.settings.shadow, 'a dry run removes nothing');
    assert.ok(!instance?.protected, 'a protected instance stays');
    if (failed)
      assert.ok(
        healedBy === 'fleet' || (healedBy === 'shared' && instance?.started),
        `${id} is not the fleet's to judge`,
      );
    if (!works(instance) || member.fault) return;
    if (failed) return assert.ok(member.rejectReason, `${id} works, and was removed as failed`);

    const others = world.in('ready');
    assert.ok(others.length >= account.fewest, `${id} went, leaving ${others.length} ready of ${account.fewest}`);
    if (!member.outdated || world.supervisor.rollout.rejection) return;
    const trusted = others.filter((other) => other.outdated || other.replaceReason || world.now - other.since >= 15);
    assert.ok(trusted.length >= account.fewest, `${id} gave way to an instance on trial`);
  };
  world.onCreate = ({ count, version }) => {
    assert.ok(version || !world.supervisor.rollout.rejection, 'a rejected version is not started');
    assert.ok(!world.settings.shadow, 'a dry run creates nothing');
    assert.ok(world.supervisor.roster.all().length + count <= world.settings.max + 1, 'there is one spare at most');
  };

  const ask = (by, asked) => {
    const { min, max } = world.settings;
    const mustHold = by === 'decide' && account.fewest > max;
    if (!mustHold) account.fewest = Math.min(account.fewest, Math.max(min, asked));
    world[by](asked);
    if (world.supervisor.roster.listed && !world.settings.shadow && world.wanted === asked) account.fewest = asked;
  };
  /** What has gone by itself is not owed above Max, or to a fleet that starts from what it finds. */
  const discount = (least) => (account.fewest = Math.min(account.fewest, Math.max(least, present())));
  const present = () =>
    [...world.instances.values()].filter(
      ({ id, unlisted }) => !unlisted && world.supervisor.roster.get(id)?.state !== 'draining',
    ).length;

  const happen = {
    decide: (asked) => ask('decide', Math.min(asked, world.settings.max)),
    command: (asked) => ask('command', asked),
    scale(size) {
      if (!keepsCount) return;
      world.scale(size);
      discount(0);
    },
    crash: (index) => world.crash(pick(index).id),
    restart() {
      world.restart();
      discount(0);
    },
    replace: (index) =>
      world.supervisor.roster.get(pick(index).id)?.protected || world.supervisor.replace(pick(index).id),
    protect: (index) => healedBy === 'shared' && keepsCount && (pick(index).protected = true),
    unlist: (index) => healedBy === 'shared' && !keepsCount && (pick(index).unlisted = !pick(index).unlisted),
    fail: ([index, fault]) => (pick(index).fault = fault),
    toggle: (name) => (world[name] = !world[name]),
    edit({ program, ...settings }) {
      if (settings.max < world.settings.max) account.fewest = Math.min(account.fewest, settings.max);
      discount(0);
      world.redeploy({ ...settings, program: healedBy === 'fleet' ? program : undefined });
    },
  };
  return (name, argument, seconds) => {
    happen[name](argument);
    for (let second = 0; second <= seconds; second++) {
      discount(world.supervisor.roster.listed && !world.settings.shadow ? world.settings.max : 0);
      if (second < seconds) world.run(1);
    }
  };
}

for (const kind of ['process', 'flow', 'aws', 'kubernetes']) {
  test(`${kind}: no sequence of listings, failures and edits costs an instance that works, and calm brings it right`, () => {
    const start = fc.record({ running: fc.nat(14), min: fc.nat(1), max: fc.integer({ min: 1, max: 12 }) });
    const property = fc.property(
      start,
      fc.array(happening, { maxLength: 25, size: 'max' }),
      ({ running, ...limits }, happenings) => {
        const world = new World(kind, limits, running);
        const play = referee(world);
        for (const step of happenings) play(...step);

        Object.assign(world, {
          dependencyDown: false,
          requestsFail: false,
          providerDown: false,
          providerRefuses: false,
        });
        for (const instance of world.instances.values())
          Object.assign(instance, { fault: undefined, protected: false });
        play('edit', { program: 'good', shadow: false, max: 40 }, 900);
        const listed = [...world.instances.values()].filter(({ unlisted }) => !unlisted);
        assert.deepEqual([world.in('ready').length, listed.length], [world.wanted, world.wanted]);
        assert.ok(listed.every(({ version }) => version === world.version));
      },
    );
    fc.assert(property, { seed: Number(process.env.FLEET_SEED ?? 11), numRuns: Number(process.env.FLEET_RUNS ?? 100) });
  });
}

test('through any restarts, deploys and sleeps, a fleet ends up on the last version that works, and a rejection holds', () => {
  const WORKING = ['good', 'slow'];
  const interruption = fc.tuple(
    fc.constantFrom('restart', 'redeploy', 'decide'),
    fc.nat(4),
    fc.constantFrom(1, 5, 20, 90),
  );
  const release = fc.tuple(fc.constantFrom(...programs), fc.nat(4), fc.array(interruption, { maxLength: 4 }));
  const property = fc.property(fc.array(release, { minLength: 1, maxLength: 4 }), (releases) => {
    const world = new World('process', { min: 0, max: 4 }).run(1).command(1).run(30);
    let working = world.version;
    for (const [program, count, interruptions] of releases) {
      world.command(count).run(60).redeploy({ program });
      if (WORKING.includes(program)) working = world.version;
      for (const [name, wanted, seconds] of interruptions)
        (name === 'decide' ? world.decide(wanted) : world[name]()).run(seconds);
      world.run(1).command(2).run(900);
      const versions = () => [...world.instances.values()].map(({ version }) => version);
      assert.deepEqual([versions(), world.in('ready').length], [[working, working], 2]);

      for (const interrupt of ['redeploy', 'restart']) {
        world[interrupt]().run(1).command(3);
        for (let second = 0; second < 60; second++)
          assert.ok(world.run(1) && versions().every((version) => version === working));
      }
    }
  });
  fc.assert(property, { seed: Number(process.env.FLEET_SEED ?? 11), numRuns: Number(process.env.FLEET_RUNS ?? 100) });
});
