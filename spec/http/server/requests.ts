import { memoryStore } from 'rx-tide';
import { Store } from '../../../src/stores/store.ts';

/** For requests that are passed directly to a handler. */
export const BASE_URL = 'http://127.0.0.1';

export function createPutRequest(name: string, headers = {}, body?: BodyInit) {
  return new Request(`${BASE_URL}/v1/stream/${name}`, { method: 'PUT', headers, body });
}

export function createPostRequest(name: string, type: string, body: BodyInit, headers = {}) {
  const init = { method: 'POST', headers: { 'content-type': type, ...headers }, body, duplex: 'half' };
  return new Request(`${BASE_URL}/v1/stream/${name}`, init);
}

export function createCommandRequest(route: string, body: string, query = 'stream=s', headers = {}) {
  const type = { 'content-type': 'application/vnd.rx-tide.lines' };
  return new Request(`${BASE_URL}/v1/${route}?${query}`, {
    method: 'POST',
    headers: { ...type, ...headers },
    body,
  });
}

/** A memory store that records each call that passes validation. */
export function createSpiedStore() {
  const calls: string[] = [];
  const spy = (driver) => ({
    ...Object.fromEntries(
      ['run', 'read', 'list', 'close'].map((method) => [
        method,
        (...args) => calls.push(method) && driver[method](...args),
      ]),
    ),
    namespace: (name) => spy(driver.namespace(name)),
  });
  return { store: new Store(spy(memoryStore().driver) as any), calls };
}

export function createFollowRequest(reads: unknown) {
  const headers = { 'content-type': 'application/json' };
  return new Request(`${BASE_URL}/v1/follow`, { method: 'POST', headers, body: JSON.stringify(reads) });
}
