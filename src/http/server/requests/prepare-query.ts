import { firstValueFrom, type Observable } from 'rxjs';
import type { PauseSignal } from '../../../core/backpressure.ts';
import { checkOptions, objectValidator, stringValidator } from '../../../core/options.ts';
import { describeSource } from '../../../core/source.ts';
import { PROCESS_VALIDATORS } from '../../../engine/execute.ts';
import { checkDeltaSupport } from '../../../plan/plan.ts';
import { START_VALIDATORS, toRange } from '../../../stores/start.ts';
import { createStreamError } from '../../../stores/state-machine/context.ts';
import { Store } from '../../../stores/store.ts';
import type { RemoteQuery } from '../../client/request-wire.ts';
import type { ServerEvent } from '../../client/wire.ts';
import { readOnce } from '../backlog.ts';
import type { RequestContext, ServerContext } from '../context.ts';
import { ScanRegistry } from './scan-registry.ts';

const registries = /* @__PURE__ */ new WeakMap<ServerContext, ScanRegistry>();

function createRegistry(server: ServerContext): ScanRegistry {
  const registry = new ScanRegistry(server.options.requests ?? {});
  server.draining.subscribe(() => registry.closeSharedScans());
  return registry;
}

/** Validates the query of a client that may read the stream, and returns the function that opens its events. */
export async function prepareQuery(
  { server, namespace, name, driver }: Pick<RequestContext, 'server' | 'namespace' | 'name' | 'driver'>,
  input: object,
): Promise<(paused: PauseSignal) => Observable<ServerEvent>> {
  const query = input as RemoteQuery;
  checkOptions('process', query, {
    request: objectValidator,
    start: objectValidator,
    emit: PROCESS_VALIDATORS.emit,
    id: stringValidator,
    resume: objectValidator,
  });
  const registry = registries.getOrInsertComputed(server, createRegistry);
  const plan = registry.createPlan(query.request);
  if (query.emit === 'deltas') checkDeltaSupport(plan);
  checkOptions('process', query.start ?? {}, START_VALIDATORS);
  const range = toRange('process', query.start ?? {});
  // A cursor is checked once here, so that the scan can be shared by offset.
  if (range.id !== undefined) await readOnce(driver, name, { ...range, pageSize: 1 });

  const { id, lastOffset } = await firstValueFrom(driver.read(name, { from: 'now', follow: false }));
  if (query.id !== undefined && query.id !== id)
    throw createStreamError(name, 'RANGE_UNAVAILABLE', 'was deleted while it was being read.', {
      deleted: true,
    });
  const start = range.from ? { after: lastOffset } : { after: range.after, since: range.since };
  const source = describeSource(new Store(driver).stream(name).values(start));
  return registry.createOpener({ namespace, name, id, start, source, plan, resume: query.resume });
}
