export type { ConnectionState } from './connection-state.ts';
export { remoteStore, type RemoteStore, type RemoteStoreOptions } from './remote-store.ts';
