// Several fleets in one Node-RED, each with nodes of its own, so that tests which mostly wait can run side by side.
import { freePort, until } from './wait.mjs';

export function isAlive(pid) {
  try {
    return process.kill(Number(pid), 0);
  } catch {
    return false;
  }
}

/** Gives `deployFleet(settings, parts)`, whose deploys restart only the nodes that have changed. */
export function scenariosIn(red) {
  const flows = new Map();
  let deploying = Promise.resolve();
  let next;
  /** All who ask while one deploy is under way share the next. */
  const deploy = () =>
    (deploying = next ??=
      deploying.then(() => {
        next = undefined;
        return red.deploy([...flows.values()].flat(), { type: 'nodes' });
      }));

  /** `parts`: the `allocator`'s and the `monitor`'s settings, `true` or settings for a `proxy`, and a `policy` between the two. */
  return async function deployFleet(t, settings, { allocator, monitor, proxy = false, policy } = {}) {
    const port = await freePort();
    const id = (part) => `${part}-${port}`;
    const fleet = { id: id('fleet'), type: 'headroom-fleet', ...settings };
    const node = (part, type, wires, more) => ({ id: id(part), type, fleet: fleet.id, wires, ...more });
    const flow = [
      fleet,
      node('allocator', 'headroom-allocator', [[id('events')], [id('output')]], allocator),
      node('monitor', 'headroom-cpu-monitor', [[id('samples'), ...(policy ? [id('policy')] : [])]], {
        interval: 2,
        ...monitor,
      }),
      ...(policy ? [{ id: id('policy'), ...policy, wires: [[id('allocator')]] }] : []),
      ...(proxy ? [node('proxy', 'headroom-proxy', [[]], { port, ...proxy })] : []),
    ];
    flows.set(port, flow);
    t.after(() => flows.delete(port) && deploy());
    await deploy();
    if (proxy) await red.status(id('proxy'), /^(?!starting)/);

    const events = (topic) =>
      red
        .received(id('events'))
        .filter((msg) => msg.topic === topic)
        .map(({ payload }) => payload);
    return {
      id,
      url: `http://127.0.0.1:${port}/`,
      events,
      event: (topic, seconds = 90) => until(() => events(topic)[0], `the event ${topic}`, seconds),
      output: () => red.received(id('output')),
      send: (payload, more) => red.send(id('allocator'), { payload, ...more }),
      status: (pattern, seconds = 90) => red.status(id('allocator'), pattern, seconds),
      /** The next sample that satisfies `check`. */
      sample(check = () => true, seconds = 60) {
        const samples = red.received(id('samples'));
        samples.length = 0;
        return until(
          () => samples.find(check),
          () => `a sample with ${check}, not ${JSON.stringify(samples.at(-1))}`,
          seconds,
        );
      },
      async instances() {
        return (await (await fetch(`${red.url}/headroom/nodes/instances/${fleet.id}`)).json()).instances;
      },
      edit(changes, part = 'fleet') {
        Object.assign(
          flow.find((other) => other.id === id(part)),
          changes,
        );
        return deploy();
      },
    };
  };
}
