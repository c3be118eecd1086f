import { extend } from '../extensions';

const LABELS: Record<string, string> = { requeue: 'requeue', reject: 'reject', park: 'park', result: 'ack by result' };

extend('headroom-ack', { label: (node) => LABELS[node.action as string] });
