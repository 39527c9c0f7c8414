import { memoryStore, remoteStore } from 'rx-tide';
import { streamHandler } from 'rx-tide/server';
import { checkStoreContract } from 'rx-tide/testing';
import { describe, it } from 'vitest';
import { listen } from '../../support/server.ts';

const serveStore = (store) => listen(streamHandler(store, { authorize: () => true }));

describe('remoteStore', { tags: 'slow' }, () => {
  checkStoreContract(async () => remoteStore(await serveStore(memoryStore())), { test: it });
});

describe('remoteStore through a server that forwards', { tags: 'slow' }, () => {
  checkStoreContract(
    async () => remoteStore(await serveStore(remoteStore(await serveStore(memoryStore())))),
    {
      test: it,
    },
  );
});
