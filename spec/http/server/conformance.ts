import { runConformanceTests } from '@durable-streams/server-conformance-tests';
import type { Store } from 'rx-tide';
import { streamHandler } from 'rx-tide/server';
import { beforeAll } from 'vitest';
import { openServer } from '../../support/server.ts';

/** The protocol's own suite, without its opt-in subscription tests. */
export function testConformance(open: () => Promise<{ store: Store; cleanUp: () => unknown }>) {
  const target = { baseUrl: '' };
  beforeAll(async () => {
    const { store, cleanUp } = await open();
    // The suite sends a preflight from this origin, and waits for several long polls to time out.
    const options = { cors: ['https://example.com'], connectionLifetime: 9000 };
    const { url, close } = await openServer(streamHandler(store, { authorize: () => true, ...options }));
    target.baseUrl = url;
    return async () => {
      close();
      await store.close();
      await cleanUp();
    };
  });
  runConformanceTests(target);
}
