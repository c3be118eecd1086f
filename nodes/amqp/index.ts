import type { AnyNode } from '../kit/define';
import { ack } from './ack';
import { broker } from './broker';
import { consumer } from './consumer';
import { publisher } from './publisher';
import { request } from './request';

export const nodes: AnyNode[] = [broker, consumer, ack, publisher, request];
