import type { Host } from '../kit/define';
import { about, topicOf } from './controller-status';

/** To Catch and to the log. Node-RED does not log an error that a Catch node has taken. */
export function reportFault(host: Host, topic: string, fault: string): void {
  host.report(about(topic, fault), topicOf(topic));
  host.warn(about(topic, fault));
}
