/** The providers that run in a thread. Each one's libraries are loaded only when it is used. */
import { isRecord } from '../../values';
import type { OutputLine } from '../types';
import type { AwsOptions } from './aws';
import type { DockerOptions } from './docker';
import type { KubernetesOptions } from './kubernetes';
import type { ProviderService } from './types';

export type RemoteProvider =
  | { kind: 'docker'; options: DockerOptions }
  | { kind: 'kubernetes'; options: KubernetesOptions }
  | { kind: 'aws'; options: AwsOptions };

const PACKAGES = {
  // Version 2 needs Node 22.
  kubernetes: `@kubernetes/client-node@${parseInt(process.versions.node) < 22 ? 1 : 2}`,
  aws: '@aws-sdk/client-auto-scaling @aws-sdk/client-cloudwatch @aws-sdk/client-ec2',
};

export async function load(
  { kind, options }: RemoteProvider,
  emit: (line: OutputLine) => void,
): Promise<ProviderService> {
  if (kind === 'docker') return new (await import('./docker.js')).DockerProvider(options, emit);
  try {
    if (kind === 'aws') return new (await import('./aws.js')).AwsProvider(options);
    return new (await import('./kubernetes.js')).KubernetesProvider(await import('@kubernetes/client-node'), options);
  } catch (error) {
    if (!isRecord(error) || !String(error.code).endsWith('MODULE_NOT_FOUND')) throw error;
    throw new Error(
      `In Node-RED's user folder, run: npm install ${PACKAGES[kind]}. The ${kind} provider needs its SDK`,
    );
  }
}
