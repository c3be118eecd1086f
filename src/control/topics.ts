/** The topics that one controller or relay serves. A large building has a few hundred rooms. */
export const MAX_TOPICS = 1000;

export function tooManyTopics(): Error {
  return new Error(
    `use another node for this topic, or remove msg.topic: one node serves at most ${MAX_TOPICS} topics`,
  );
}
