// The catalogue at flows.nodered.org finds a pack's types by parsing its page for `registerType` with a literal name and
// a literal object. It gives up at a spread, and wants the look, the defaults and the credentials written out.
import { credentialTypes, DEFINITION_KEYS } from '#nodes/kit/describe';

const objectOf = (entries) => `{ ${entries.map(([key, code]) => `${key}: ${code}`).join(', ')} }`;
const literals = (object) => Object.entries(object).map(([key, value]) => [key, JSON.stringify(value)]);
const references = (keys, source) => keys.map((key) => [key, `${source}.${key}`]);

/** The code that registers a node with the editor. Its behaviour comes from the bundled `headroom.definitionOf`. */
export function registrationOf({ type, settings, category, color, icon, input, outputs }) {
  const look = outputs
    ? { category: `headroom_${category}`, color, icon, inputs: input ? 1 : 0, outputs: outputs.length }
    : { category: 'config' };
  const credentials = credentialTypes(settings);
  const stored = ['name', ...Object.keys(settings).filter((key) => !(key in credentials))];
  const definition = objectOf([
    ...literals(look),
    ['defaults', objectOf(references(stored, 'definition.defaults'))],
    ...(Object.keys(credentials).length ? [['credentials', objectOf(literals(credentials))]] : []),
    ...references(DEFINITION_KEYS, 'definition'),
  ]);
  return `{ const definition = headroom.definitionOf("${type}"); RED.nodes.registerType("${type}", ${definition}); }`;
}
