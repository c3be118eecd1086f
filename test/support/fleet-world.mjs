// A fleet's supervisor in a made-up world, on a clock that the test turns. Hours pass in milliseconds.
import { Supervisor } from '#src/fleet/core/supervisor';
import { warningOf } from '#src/fleet/core/warning';

const TRAITS = {
  process: { healedBy: 'fleet', keepsCount: false },
  flow: { healedBy: 'shared', keepsCount: false },
  aws: { healedBy: 'shared', keepsCount: true },
  kubernetes: { healedBy: 'provider', keepsCount: true },
};

/** How the instances of a version behave. Times are seconds. */
const PROGRAMS = {
  good: { boot: 2 },
  slow: { boot: 40 },
  deaf: { boot: Infinity },
  crashing: { lifetime: 3 },
  late: { lifetime: 25 },
  erring: { errorRate: 1 },
  flaky: { errorRate: 0.2 },
  sick: { fault: 'status' },
  decaying: { errsAfter: 60 },
};

export const programs = Object.keys(PROGRAMS);

export class World {
  now = 0;
  instances = new Map();
  events = [];
  adjustments = [];
  /** The users' requests that each ready instance gets in a second. */
  requestRate = 10;
  /** Every retirement and creation, with its time. */
  retired = [];
  created = [];
  /** What all instances depend on is down; the provider's API is down; it refuses changes. */
  dependencyDown = false;
  /** Every request fails, while health checks pass. */
  requestsFail = false;
  /** What is added to the behaviour of each new instance, by the name of its program. */
  changedPrograms = {};
  providerDown = false;
  providerRefuses = false;
  /** Called before a retirement or a creation is carried out. */
  onRetire = () => {};
  onCreate = () => {};
  #born = 0;
  #edits = 0;
  #draining = [];

  constructor(kind, settings = {}, running = 0) {
    this.traits = TRAITS[kind];
    this.settings = {
      min: 1,
      max: 10,
      bootTimeout: 600,
      healthTimeout: 20,
      trialSeconds: 15,
      shadow: false,
      ...settings,
    };
    this.version = `${settings.program ?? 'good'}-0`;
    for (let count = 0; count < running; count++) this.add(this.version, -3600);
    this.redeploy();
  }

  get wanted() {
    return this.supervisor.target.wanted;
  }

  get warning() {
    return warningOf(this.supervisor, { listenAdvice: 'Listen on $PORT' }, this.now)?.text;
  }

  get ids() {
    return [...this.instances.keys()];
  }

  /** The instances that the fleet has in this state. */
  in(state) {
    return this.supervisor.roster.all().filter((member) => member.state === state);
  }

  add(version = this.version, bornAt = this.now) {
    const id = `i${++this.#born}`;
    const [program] = version.split('-');
    const behaviour = { ...PROGRAMS[program], ...this.changedPrograms[program] };
    this.instances.set(id, { id, version, bornAt, boot: 1, errorRate: 0, ...behaviour });
    return this.instances.get(id);
  }

  /** `program` changes the command, where the fleet has one. */
  redeploy({ program, ...settings } = {}) {
    const checkpoint = JSON.parse(JSON.stringify(this.supervisor?.checkpoint() ?? { own: [], booted: [] }));
    Object.assign(this.settings, settings);
    if (program) this.version = `${program}-${++this.#edits}`;
    const { min, max } = this.settings;
    this.supervisor = new Supervisor({ ...this.settings, traits: this.traits, limits: { min, max } }, checkpoint);
    this.#draining = [];
    return this;
  }

  /** Local processes end with Node-RED. */
  restart() {
    if (this.traits.healedBy === 'fleet') this.instances.clear();
    return this.redeploy();
  }

  decide(count) {
    this.supervisor.resize(count, { by: 'decision', reason: 'the policy says so' });
    return this;
  }

  command(count) {
    this.supervisor.resize(count, { by: 'command' });
    return this;
  }

  /** Someone else sets the provider's count. */
  scale(count) {
    while (this.instances.size < count) this.add();
    for (const id of this.ids.slice(count)) this.instances.delete(id);
    return this;
  }

  /** A provider that keeps a count puts another in its place. */
  crash(id) {
    if (this.instances.delete(id) && this.traits.keepsCount) this.add();
    return this;
  }

  faultOf({ bornAt, boot, fault }) {
    if (fault) return { kind: fault, reason: `it is ${fault}`, ...(fault === 'status' && { status: 500 }) };
    if (this.now - bornAt < boot) return { kind: 'closed', reason: 'nothing listens' };
    return this.dependencyDown ? { kind: 'status', reason: '/health answers 503' } : undefined;
  }

  run(seconds) {
    for (let second = 0; second < seconds; second++) this.#tick();
    return this;
  }

  #tick() {
    const { supervisor } = this;
    this.now++;
    for (const { id, bornAt, lifetime } of [...this.instances.values()])
      if (this.now - bornAt > lifetime) this.crash(id);
    this.#finishDraining();
    const instances = [...this.instances.values()].flatMap((it) => this.#listing(it));
    const version = this.traits.healedBy === 'fleet' ? this.version : undefined;
    if (!this.providerDown) supervisor.listed({ instances, version }, this.now);
    for (const member of supervisor.roster.all()) if (supervisor.needsProbe(member)) this.#check(member);
    if (!this.providerDown) this.#act();
    this.events.push(...supervisor.events.splice(0));
    this.adjustments.push(...supervisor.adjustments.splice(0));
  }

  #listing(instance) {
    const { id, version, bornAt, unlisted } = instance;
    const { healedBy } = this.traits;
    if (unlisted) return [];
    return {
      id,
      url: `http://${id}`,
      running: healedBy !== 'provider' || !this.faultOf(instance),
      protected: instance.protected,
      ...(healedBy === 'fleet' && {
        version,
        launch: { program: version },
        outdated: version !== this.version,
        ageSeconds: this.now - bornAt,
      }),
    };
  }

  #check(member) {
    const instance = this.instances.get(member.id);
    const { rollout } = this.supervisor;
    const fault = instance ? this.faultOf(instance) : { kind: 'closed', reason: 'gone' };
    const errorRate = this.requestsFail || this.now - instance?.bornAt > instance?.errsAfter ? 1 : instance?.errorRate;
    const answers = (count) => ({ served: count * (1 - errorRate), failed: count * errorRate });
    if (!fault && rollout.isCompared(member)) rollout.count(member, 'probes', answers(1));
    this.supervisor.checked(member, fault, this.now);
    if (member.state === 'ready' && instance && !member.keptFromTraffic)
      rollout.count(member, 'traffic', answers(this.requestRate));
  }

  #act() {
    const { supervisor, now } = this;
    const { retire, create } = supervisor.plan(now);
    for (const retirement of retire) {
      this.onRetire(retirement);
      this.retired.push({ ...retirement, at: now });
      this.#draining.push({ id: retirement.id, until: now + 2 });
    }
    for (const creation of create) {
      this.onCreate(creation);
      supervisor.created(creation, now, now, this.providerRefuses ? 'no quota' : undefined);
      if (this.providerRefuses) continue;
      this.created.push({ ...creation, at: now });
      for (let made = 0; made < creation.count; made++) this.add(creation.version?.launch.program).started = true;
    }
  }

  #finishDraining() {
    const due = this.#draining.filter(({ until }) => until <= this.now);
    this.#draining = this.#draining.filter((entry) => !due.includes(entry));
    for (const { id } of due) {
      if (this.providerDown || this.providerRefuses) this.supervisor.notRemoved(id, 'refused', this.now);
      else if (this.instances.delete(id) || !this.traits.keepsCount) this.supervisor.removed(id);
    }
  }
}
