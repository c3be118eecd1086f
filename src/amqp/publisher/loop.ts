/** Whether a delivery is published back to the queue that it came from, on the same broker. */

export interface Route {
  exchange: string;
  routingKey: string;
}

/** The consumer's queue, and how the consumer binds it. */
export interface BoundQueue {
  queue: string;
  exchange: string;
  exchangeType: string;
  bindingKeys: string[];
}

/** `came` is the route by which the delivery reached the queue, which reveals a binding that the consumer has not made. */
export function returnsTo(consumer: BoundQueue, came: Route, { exchange, routingKey }: Route): boolean {
  if (!exchange) return routingKey === consumer.queue;
  if (exchange === came.exchange && routingKey === came.routingKey) return true;
  if (exchange !== consumer.exchange) return false;
  if (consumer.exchangeType === 'direct') return consumer.bindingKeys.includes(routingKey);
  if (consumer.exchangeType === 'topic') return consumer.bindingKeys.some((key) => matchesTopic(key, routingKey));
  return consumer.exchangeType === 'fanout';
}

/** In a binding key, `*` stands for one word and `#` for any number of words. */
function matchesTopic(bindingKey: string, routingKey: string): boolean {
  const words = routingKey ? routingKey.split('.') : [];
  // For each number of words, whether the pattern so far matches that many.
  let matched = [true, ...words.map(() => false)];
  for (const part of bindingKey.split('.')) {
    const [before, first] = [matched, matched.indexOf(true)];
    if (first < 0) return false;
    matched = before.map((_, count) =>
      part === '#' ? count >= first : count > 0 && before[count - 1] && (part === '*' || part === words[count - 1]),
    );
  }
  return matched[words.length];
}
