/** The demo queue worker, run as a process of its own. On SIGTERM it takes no more, finishes its job, and ends. */
import { once } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import { connect } from 'amqplib';

const JOB_MS = 100;

async function work(url: string, queue: string): Promise<void> {
  const connection = await connect(url, { noDelay: true });
  const channel = await connection.createChannel();
  let job: Promise<unknown> = Promise.resolve();
  await channel.assertQueue(queue, { durable: true });
  await channel.prefetch(1);
  const { consumerTag } = await channel.consume(queue, (message) => {
    if (message) job = sleep(JOB_MS).then(() => channel.ack(message));
  });
  await once(process, 'SIGTERM');
  await channel.cancel(consumerTag);
  await job;
  await channel.close();
  await connection.close();
}

void work(process.env.DEMO_URL ?? '', process.env.DEMO_QUEUE ?? '');
