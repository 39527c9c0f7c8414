import { defer, finalize, map, startWith, type Observable } from 'rxjs';
import { memoryCache } from '../../../caches/memory-cache.ts';
import type { PauseSignal } from '../../../core/backpressure.ts';
import type { Cache } from '../../../core/cache.ts';
import { canonicalHash } from '../../../core/canonical.ts';
import { formatValue, TideError } from '../../../core/errors.ts';
import { createRequestError } from '../../../core/schema.ts';
import type { SourceDescriptor } from '../../../core/source.ts';
import { execute, type ProcessOptions } from '../../../engine/execute.ts';
import { materializePatches } from '../../../engine/materializer.ts';
import { getPlanHash, planRequest, type Plan } from '../../../plan/plan.ts';
import type { ChunkPatch, RunState } from '../../../plan/result-types.ts';
import type { StartEvent } from '../../client/request-wire.ts';
import type { ServerEvent } from '../../client/wire.ts';
import { createServerLimits, limitChunkSize, type ServerLimits } from './limits.ts';
import type { RemoteRequestOptions } from './options.ts';
import { SharedScan } from './shared-scan.ts';

/** An authorized query, with its stream resolved and its request planned. */
export interface PreparedQuery extends Pick<StartEvent, 'id' | 'start'> {
  readonly namespace: string;
  readonly name: string;
  readonly source: SourceDescriptor<unknown>;
  readonly plan: Plan;
  readonly resume: RunState | undefined;
}

function scopeCache(cache: Cache, namespace: string): Cache {
  const getKey = (key: string): string => canonicalHash('namespace', [namespace, key]);
  return {
    get: (key) => cache.get(getKey(key)),
    set: (key, value) => cache.set(getKey(key), value),
    delete: (key) => cache.delete(getKey(key)),
  };
}

const createStartEvent = (start: StartEvent): ServerEvent => ({
  event: 'start',
  data: JSON.stringify(start),
});

/** The scans that one server is running. */
export class ScanRegistry {
  /** By top-level namespace: the shared scans by key, and a placeholder for each private scan. */
  private readonly scansByTenant = new Map<string, Map<string | symbol, SharedScan | undefined>>();
  private readonly checkpoints: Cache;
  private readonly options: RemoteRequestOptions;
  private readonly serverLimits: ServerLimits;

  constructor(options: RemoteRequestOptions) {
    this.options = options;
    this.serverLimits = createServerLimits(options);
    this.checkpoints = options.checkpoint ?? memoryCache();
  }

  createPlan(request: unknown): Plan {
    return planRequest(request, { components: this.options.components, limits: this.serverLimits.limits });
  }

  /** Returns the function that opens the events of `query`. */
  createOpener(query: PreparedQuery): (paused: PauseSignal) => Observable<ServerEvent> {
    const { plan } = query;
    // Appended rows are not retained, so a later subscriber cannot join their scan.
    if (plan.kind === 'snapshot' || plan.isBlocking) return (paused) => this.joinSharedScan(query, paused);
    if (!plan.buffers) return (paused) => this.runPrivateScan(query, paused);
    throw createRequestError(
      ['attributes'],
      'rows with a percentileRank could not be resumed on another connection. Add a sort, or use processStream.',
    );
  }

  closeSharedScans(): void {
    for (const scans of this.scansByTenant.values()) for (const scan of scans.values()) scan?.close();
  }

  private createPatches(
    { source, plan }: PreparedQuery,
    options: ProcessOptions,
    paused?: PauseSignal,
  ): Observable<ChunkPatch> {
    const { every = 100 } = this.options;
    const { serverBudget } = this.serverLimits;
    return defer(() => execute(source, [plan], { every, serverBudget, ...options }, paused)).pipe(
      limitChunkSize(plan.limits.memoryBytes),
      map(({ patch }) => patch),
    );
  }

  private runPrivateScan(query: PreparedQuery, paused: PauseSignal): Observable<ServerEvent> {
    const { namespace, id, start, resume } = query;
    return this.createPatches(query, { state: true, resume }, paused).pipe(
      materializePatches(),
      map((chunk) => ({ event: 'chunk', data: JSON.stringify(chunk) })),
      startWith(createStartEvent({ id, start })),
      finalize(this.register(namespace, Symbol())),
    );
  }

  private joinSharedScan(query: PreparedQuery, paused: PauseSignal): Observable<ServerEvent> {
    const { namespace, name, id, start, plan } = query;
    // A client can reorder named columns, but not the attributes of complete rows.
    const attributeOrder = plan.columns ? null : plan.declaredAttributes;
    const key = canonicalHash('scan', [
      namespace,
      name,
      id ?? null,
      start,
      getPlanHash(plan),
      attributeOrder,
    ]);
    let scan = this.scansByTenant.get(getTenant(namespace))?.get(key);
    if (!scan) {
      const canCheckpoint = plan.kind === 'snapshot' && plan.passes === 1;
      const checkpoint = canCheckpoint ? scopeCache(this.checkpoints, namespace) : undefined;
      scan = new SharedScan(this.createPatches(query, { checkpoint }), plan.columns);
      scan.closed.subscribe(this.register(namespace, key, scan));
    }
    const columns = String(plan.columns) === String(scan.columns) ? undefined : plan.columns;
    const keyColumns =
      plan.groupers.length + plan.aggregates.length > 0 ? plan.groupers.map((call) => call.name) : undefined;
    return scan.observeEvents(paused).pipe(startWith(createStartEvent({ id, start, columns, keyColumns })));
  }

  /** Counts a scan against `maxScans`, evicting an idle one if necessary. Returns the function that removes it. */
  private register(namespace: string, key: string | symbol, scan?: SharedScan): () => void {
    const { maxScans = 100 } = this.options;
    const tenant = getTenant(namespace);
    const scans = this.scansByTenant.get(tenant) ?? new Map<string | symbol, SharedScan | undefined>();
    if (scans.size >= maxScans)
      scans
        .values()
        .find((each) => each?.subscriberCount === 0)
        ?.close();
    if (scans.size >= maxScans) {
      const message = `Namespace ${formatValue(tenant)} is running ${maxScans} different requests already. Close some, or raise requests.maxScans.`;
      throw new TideError('RATE_LIMITED', message, { namespace: tenant, limit: maxScans, retryAfter: 1000 });
    }
    this.scansByTenant.set(tenant, scans.set(key, scan));
    return () => {
      scans.delete(key);
      if (scans.size === 0) this.scansByTenant.delete(tenant);
    };
  }
}

function getTenant(namespace: string): string {
  return namespace.split('/')[0]!;
}
