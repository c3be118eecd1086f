/** The thread of a `ThreadedProvider`. Each provider's libraries are loaded here, and only when it is used. */
import { parentPort, workerData } from 'node:worker_threads';
import { isRecord, reasonOf } from '../../values';
import type { Remote, Reply, Request, Service } from './threaded';

const PACKAGES = {
  docker: 'undici@6',
  kubernetes: '@kubernetes/client-node@1',
  aws: '@aws-sdk/client-auto-scaling @aws-sdk/client-cloudwatch @aws-sdk/client-ec2',
};

async function load({ kind, options }: Remote): Promise<Service> {
  try {
    if (kind === 'docker') return new (await import('./docker.js')).DockerProvider(options);
    if (kind === 'aws') return new (await import('./aws.js')).AwsProvider(options);
    return new (await import('./kubernetes.js')).KubernetesProvider(await import('@kubernetes/client-node'), options);
  } catch (error) {
    if (!isRecord(error) || !String(error.code).endsWith('MODULE_NOT_FOUND')) throw error;
    throw new Error(`the ${kind} provider needs its SDK. In Node-RED's folder, run: npm install ${PACKAGES[kind]}`);
  }
}

// A failure to load ends the thread and fails every call, and the next call tries afresh.
void load(workerData as Remote).then(
  (service) => {
    const answer = async ({ ticket, method, parameters }: Request): Promise<Reply> => {
      try {
        const action = service[method]?.bind(service) as ((...given: unknown[]) => Promise<unknown>) | undefined;
        return { ticket, result: await action?.(...parameters) };
      } catch (error) {
        return { ticket, error: reasonOf(error) || String(isRecord(error) && error.code) };
      }
    };
    parentPort?.on(
      'message',
      (request: Request) => void answer(request).then((reply) => parentPort?.postMessage(reply)),
    );
  },
  (error) => {
    queueMicrotask(() => {
      throw error;
    });
  },
);
