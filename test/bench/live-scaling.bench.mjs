// How soon the stock loops answer a load, on real processes and a real RabbitMQ.
import { print } from '#support/bench';
import { burstOfJobs, callColdService, overloadService } from '#support/live-scaling';
import { startNodeRed } from '#support/node-red';
import { startRabbit } from '#support/rabbitmq';
import { freePort } from '#support/wait';
import { requirePrograms } from '#tools/programs';

requirePrograms(['rabbitmq-server']);

/** Each run has a Node-RED of its own. They mostly wait, so they run side by side. */
async function inNodeRed(run) {
  const red = await startNodeRed();
  try {
    return await run(red);
  } finally {
    await red.deploy([]);
    await red.stop();
  }
}

const rabbit = await startRabbit({ management: true });
try {
  const { seconds, boot } = await inNodeRed(callColdService);
  print('A request to a fleet at zero, s', { 'a boot of 4 s': { answered: seconds, boot, 'beyond 4 s': seconds - 4 } });

  const unmanaged = { url: rabbit.url, managementUrl: `http://127.0.0.1:${await freePort()}` };
  const [service, managed, backlogOnly] = await Promise.all([
    inNodeRed((red) => overloadService(red, 120)),
    ...[rabbit, unmanaged].map((broker) => inNodeRed((red) => burstOfJobs(red, broker, rabbit, 1000))),
  ]);
  print('43 requests/s on a service that takes one each 100 ms', {
    'from one instance': {
      'grew after, s': service.grewAfter ?? 'never',
      'under 300 ms after, s': service.quickAfter ?? 'never',
      'most instances': service.instances,
      failed: service.failed,
    },
  });
  const row = ({ wokenAfter, longestWait, workers, zeroAfter }) => ({
    'woken after, s': wokenAfter,
    'longest wait, s': longestWait,
    'most workers': workers,
    'at zero after, s': zeroAfter,
  });
  print('1,000 jobs of 100 ms at once, with a promise of 30 s', {
    'with the management API': row(managed),
    'backlog only': row(backlogOnly),
  });
} finally {
  await rabbit.stop();
}
