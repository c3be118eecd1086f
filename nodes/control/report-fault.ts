import type { Host } from '../kit/define';
import { about, topicOf } from './controller-status';

/** Reports to Catch and to the log. Node-RED does not log an error that a Catch node has received. */
export function reportFault(host: Host, topic: string, fault: string): void {
  host.report(about(topic, fault), topicOf(topic));
  host.warn(about(topic, fault));
}
