import { parentPort, workerData } from 'node:worker_threads';
import { design } from '../tuning/design';

parentPort?.postMessage(design(...(workerData as Parameters<typeof design>)));
