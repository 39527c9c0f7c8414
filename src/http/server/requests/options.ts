import type { Component } from '../../../components/define-component.ts';
import type { Cache } from '../../../core/cache.ts';
import { countValidator, checkOptions, type Validator } from '../../../core/options.ts';
import { PROCESS_VALIDATORS } from '../../../engine/execute.ts';
import { resolveLimits, type RequestLimits } from '../../../plan/limits.ts';

/** How a server runs the requests of `processRemote`. */
export interface RemoteRequestOptions {
  /** Default: 100,000 `groups`, 5,000,000 `bufferedValues` and half of the total `memoryBytes`. */
  readonly limits?: RequestLimits | undefined;
  /** The memory budget of all scans together. Default: a quarter of the JavaScript heap limit. */
  readonly memoryBytes?: number | undefined;
  readonly components?: readonly Component[] | undefined;
  /** Where scans save checkpoints. A `diskCache` survives a restart. Default: a `memoryCache`. */
  readonly checkpoint?: Cache | undefined;
  /** The minimum interval between chunks, in milliseconds. Default: 100. */
  readonly every?: number | undefined;
  /** The maximum number of concurrent scans in each top-level namespace. A shared scan counts once. Default: 100. */
  readonly maxScans?: number | undefined;
}

export const requestOptionsValidator: Validator = [
  'an object',
  (value) => {
    const options = value as RemoteRequestOptions;
    const { limits, components, checkpoint, every } = PROCESS_VALIDATORS;
    checkOptions('requests', options, {
      limits,
      components,
      checkpoint,
      every,
      maxScans: countValidator,
      memoryBytes: countValidator,
    });
    return !!resolveLimits(options.limits);
  },
];
