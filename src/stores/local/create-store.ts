import type { SchedulerLike } from 'rxjs';
import {
  checkArgument,
  checkOptions,
  functionValidator,
  schedulerValidator,
  type Validators,
} from '../../core/options.ts';
import { STORE_VALIDATORS } from '../limits.ts';
import { Store } from '../store.ts';
import type { StoreOptions } from '../types.ts';
import type { StoreBackend } from './backend.ts';
import { createLocalDriver } from './local-driver.ts';

/** The options of `createStore`, which every local store shares. */
export interface CreateStoreOptions extends StoreOptions {
  /** Overrides the clock of record times, retention and leases. Default: the server's, or else the local clock. */
  readonly scheduler?: SchedulerLike | undefined;
}

export const CREATE_STORE_VALIDATORS: Validators<CreateStoreOptions> = /* @__PURE__ */ (() => ({
  ...STORE_VALIDATORS,
  scheduler: schedulerValidator,
}))();

const BACKEND_METHODS = ['load', 'commit', 'list', 'listDue', 'watch', 'close'] as const;

/**
 * Creates a store on any storage. The store provides all stream logic, group commit and live reads.
 *
 * ```ts
 * const store = createStore(new MyBackend());
 * ```
 * @param backend Loads, commits, lists and watches streams. `checkStoreContract` tests the resulting store.
 * @param options `limits`, `interceptors`, `codec` and `scheduler`.
 * @throws `INVALID_OPTION` if `backend` lacks a method.
 */
export function createStore(backend: StoreBackend, options: CreateStoreOptions = {}): Store {
  for (const method of BACKEND_METHODS) {
    checkArgument(
      'createStore',
      `backend.${method}`,
      (backend as Partial<StoreBackend> | null)?.[method],
      functionValidator,
    );
  }
  checkOptions('createStore', options, CREATE_STORE_VALIDATORS);
  return new Store(createLocalDriver(backend, options, options.scheduler), options);
}
