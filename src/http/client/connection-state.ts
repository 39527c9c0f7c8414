import { BehaviorSubject, defer, finalize, type Observable } from 'rxjs';

/** The state of a store's open reads: `idle` if there are none, and otherwise the worst of their states. */
export type ConnectionState = 'idle' | 'connecting' | 'connected' | 'reconnecting';

export type SetConnectionState = (state: ConnectionState) => void;

const STATES_BY_SEVERITY = ['reconnecting', 'connecting', 'connected'] as const;

/** Combines the connection states of a store's reads. */
export class ConnectionMonitor {
  readonly state = new BehaviorSubject<ConnectionState>('idle');
  private readonly readCounts = { idle: 0, connecting: 0, connected: 0, reconnecting: 0 };

  /** Counts each subscription as a read, which is `connecting` until it calls `setState`. */
  trackRead<T>(createRead: (setState: SetConnectionState) => Observable<T>): Observable<T> {
    return defer(() => {
      let readState: ConnectionState = 'idle';
      const setState: SetConnectionState = (nextState) => {
        this.readCounts[readState]--;
        this.readCounts[(readState = nextState)]++;
        const storeState = STATES_BY_SEVERITY.find((state) => this.readCounts[state] > 0) ?? 'idle';
        if (storeState !== this.state.value) this.state.next(storeState);
      };
      setState('connecting');
      return createRead(setState).pipe(finalize(() => setState('idle')));
    });
  }
}
