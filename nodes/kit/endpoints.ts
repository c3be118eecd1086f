/**
 * How the editor reaches running nodes. A query needs the permission to read flows, and an action needs the permission to write them.
 *
 *     GET  /headroom/nodes/:query        the nodes that answer this query, as [{ id, type, name }]
 *     GET  /headroom/nodes/:query/:id    that node's answer, or 204 if it is not running; the query string is its argument
 *     POST /headroom/nodes/:action/:id   carries the action out; the JSON body is its argument
 */
import { reasonOf } from '../../src/values';
import { NOT_RUNNING } from './describe';
import type { Handler, Red, RedNode } from './red';

/** Its argument comes from a browser and is unchecked. What it throws is shown to the user. */
export type EditorHandler = (argument: Record<string, unknown>) => unknown;

export interface NodeEndpoints {
  node: RedNode;
  queries: Map<string, EditorHandler>;
  actions: Map<string, EditorHandler>;
}

/** By the id of a running node. */
export const endpoints = new Map<string, NodeEndpoints>();

export function serveEndpoints({ httpAdmin, auth }: Red): void {
  const [read, write] = [auth.needsPermission('flows.read'), auth.needsPermission('flows.write')];
  const dispatch =
    (kind: 'queries' | 'actions'): Handler =>
    (request, response) => {
      const endpoint = endpoints.get(request.params.id)?.[kind].get(request.params.name);
      // The sidebar also asks during a deploy. An error status would fill the browser's console.
      if (!endpoint && kind === 'queries') return response.sendStatus(204);
      respondWith(({ query, body }) => {
        if (!endpoint) throw new Error(NOT_RUNNING);
        return endpoint((kind === 'queries' ? query : body) ?? {});
      })(request, response);
    };

  httpAdmin.get('/headroom/nodes/:name', read, ({ params }, response) => {
    const answering = [...endpoints.values()].filter(({ queries }) => queries.has(params.name));
    response.json(answering.map(({ node: { id, type, name = '' } }) => ({ id, type, name })));
  });
  httpAdmin.get('/headroom/nodes/:name/:id', read, dispatch('queries'));
  httpAdmin.post('/headroom/nodes/:name/:id', write, dispatch('actions'));
}

/** A route that answers with JSON, or with status 400 and `{ error }`. */
export function respondWith(answer: (request: Parameters<Handler>[0]) => unknown): Handler {
  return (request, response) => {
    void new Promise((resolve) => resolve(answer(request)))
      .then((result) => response.json(result ?? null))
      .catch((error) => response.status(400).json({ error: reasonOf(error) }));
  };
}
