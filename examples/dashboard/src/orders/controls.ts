import { BehaviorSubject } from 'rxjs';

/** The keys of the first and the last selected bucket. */
export type Brush = readonly [first: number, last: number];

/** What the user has selected in each view. */
export interface Selection {
  readonly byDay?: Brush | undefined;
  readonly byAmount?: Brush | undefined;
  readonly byRegion?: readonly string[] | undefined;
  readonly byCategory?: readonly string[] | undefined;
  readonly byStatus?: readonly string[] | undefined;
  readonly byCustomer?: readonly string[] | undefined;
}

export interface Controls {
  readonly selection: Selection;
  /** The drill-down is sorted by this field, descending. */
  readonly sortField: 'amount' | 'placedAt';
  readonly pageIndex: number;
  readonly isPaused: boolean;
}

/** The state of the controls. React renders it, and the queries subscribe to it. */
export const controls = new BehaviorSubject<Controls>({
  selection: {},
  sortField: 'amount',
  pageIndex: 0,
  isPaused: false,
});

export function updateControls(change: Partial<Controls>): void {
  controls.next({ ...controls.value, ...change });
}

/** Merges `change` into the selection, and returns the drill-down to its first page. */
export function updateSelection(change: Selection): void {
  updateControls({ selection: { ...controls.value.selection, ...change }, pageIndex: 0 });
}

/** For `useSyncExternalStore`, which renders a control within the event that changed it. */
export function subscribeToControls(notify: () => void): () => void {
  const subscription = controls.subscribe(notify);
  return () => subscription.unsubscribe();
}
