import { remoteStore } from 'rx-tide';

/** A connection times out after 2.5 heartbeats without data, so a server that hangs is detected within 4 seconds. */
const HEARTBEAT_MS = 1500;

export const store = remoteStore('/streams', { heartbeat: HEARTBEAT_MS });
