// Where the editor draws an example's nodes and their statuses, estimated without a browser.
import { declarations } from './pack.mjs';

/** About the mean pixels for a character of a label, and of a status. They vary with the machine's fonts. */
const LABEL_CHARACTER = 6.8;
const STATUS_CHARACTER = 5.6;
const NODE_HEIGHT = 30;

/** Characters in a long status of a node that works. An error may be longer. */
const USUAL_STATUS = 22;
const LONG_STATUSES = {
  ...{ tuner: 60, decider: 55, planner: 55, schedule: 45, load: 45, proxy: 45 },
  ...{ adaptive: 40, consumer: 40, forecast: 40, allocator: 32, 'queue-monitor': 32, arima: 28 },
};

const kindOf = (node) => node.type.replace('headroom-', '');

export function labelOf(node) {
  const detail = node[declarations.find(({ type }) => type === node.type)?.labelledBy];
  return node.name || (detail ? `${kindOf(node)}: ${detail}` : kindOf(node));
}

export function bodyOf(node) {
  const width = Math.max(100, 20 * Math.ceil((labelOf(node).length * LABEL_CHARACTER + 57) / 20));
  const height = Math.max(NODE_HEIGHT, 15 * node.wires.length);
  return { left: node.x - width / 2, right: node.x + width / 2, top: node.y - height / 2, bottom: node.y + height / 2 };
}

export function statusOf(node) {
  const { left, bottom } = bodyOf(node);
  const characters = LONG_STATUSES[kindOf(node)] ?? USUAL_STATUS;
  return { left: left + 4, right: left + 20 + characters * STATUS_CHARACTER, top: bottom + 3, bottom: bottom + 17 };
}

const meet = (a, b) => a.left < b.right && b.left < a.right && a.top < b.bottom && b.top < a.bottom;

/** The pairs of nodes in which the first one's status covers the second, or its status. */
export function overlapsIn(flow) {
  const drawn = flow.filter((node) => node.wires && node.type !== 'junction');
  const showing = drawn.filter((node) => node.type.startsWith('headroom-'));
  const covers = (node, other) =>
    meet(statusOf(node), bodyOf(other)) ||
    (showing.includes(other) && node.x <= other.x && meet(statusOf(node), statusOf(other)));
  return showing.flatMap((node) =>
    drawn.filter((other) => other !== node && other.z === node.z && covers(node, other)).map((other) => [node, other]),
  );
}
