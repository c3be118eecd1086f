/** Calls from the editor to Node-RED. jQuery carries the editor's login and its root path. */
import { isRecord } from '../../src/values';
import { NOT_RUNNING } from '../kit/describe';

/** GETs a path, or with a body POSTs it: a file as it is, anything else as JSON. It rejects with a message for the user. */
export async function request<Answer>(path: string, body?: object, method = 'POST'): Promise<Answer> {
  const content =
    body instanceof Blob
      ? { contentType: 'application/octet-stream', data: body, processData: false }
      : { contentType: 'application/json', data: JSON.stringify(body) };
  const post = body && { method, ...content };
  try {
    return (await $.ajax({ url: `headroom/${path}`, dataType: 'json', ...post })) as Answer;
  } catch (failure) {
    const { status, responseJSON } = failure as { status: number; responseJSON?: unknown };
    if (isRecord(responseJSON) && typeof responseJSON.error === 'string') throw new Error(responseJSON.error);
    if (status === 401) throw new Error(`Log in as a user who may ${body ? 'deploy' : 'read'} flows`);
    throw new Error(status ? `Node-RED answered ${status}` : 'Node-RED cannot be reached');
  }
}

/** The running nodes that answer a query, which they offer with `host.query`. */
export function nodesAnswering(query: string): Promise<{ id: string; type: string; name: string }[]> {
  return request(`nodes/${query}`);
}

export async function ask<Answer>(id: string, query: string, argument: Record<string, string> = {}): Promise<Answer> {
  const path = `nodes/${query}/${encodeURIComponent(id)}?${new URLSearchParams(argument)}`;
  const answer = await request<Answer | undefined>(path);
  if (answer === undefined) throw new Error(NOT_RUNNING);
  return answer;
}

/** Carries out an action that a running node offers with `host.action`. */
export function perform<Answer>(id: string, action: string, argument: object = {}): Promise<Answer> {
  return request(`nodes/${action}/${encodeURIComponent(id)}`, argument);
}
