import { defer, map, merge, tap, type Observable } from 'rxjs';
import { BatchContext } from '../components/batch-context.ts';
import { checkJson } from '../core/canonical.ts';
import { formatValue } from '../core/errors.ts';
import { createRequestError, isRecord, type Path } from '../core/schema.ts';
import type { Plan } from '../plan/plan.ts';
import type { FilterSpec, Row } from '../plan/request-types.ts';
import { BatchReader } from './batch-reader.ts';
import { BrushIndexes } from './brush-indexes.ts';
import { FilterMasks, RETRACTED_BIT } from './filter-masks.ts';
import { LiveView, type ViewOptions } from './live-view.ts';
import type { MissingFields } from './missing-fields.ts';
import { observeFlushes } from './observe-flushes.ts';
import type { QueryPatch } from './query-registry.ts';
import type { Relation, RowBatch } from './relation.ts';
import { RowFilter } from './row-filter.ts';

/** Filters by name. An entry filters every view but the one of its name. */
export type CrossfilterFilters = Readonly<Record<string, readonly FilterSpec[] | undefined>>;

/** The patches of the views that changed. */
export interface CrossfilterPatch {
  readonly patches: readonly (readonly [name: string, patch: QueryPatch])[];
  readonly filters: CrossfilterFilters;
}

export type Planner = (request: unknown, path?: Path) => Plan;

/** Each active entry has one bit of a row's mask. */
const MAX_ACTIVE_ENTRIES = 31;

interface Entry {
  readonly bit: number;
  readonly specs: readonly FilterSpec[];
  readonly filter: RowFilter;
}

/** The requests of the views, by name. Each value of an Observable of them has the same names. */
export type ViewRequests = Readonly<Record<string, unknown>>;

/** The state of a view that outlasts a change of its request. */
interface ViewOutput {
  readonly request: unknown;
  /** `request` as JSON, since the caller may modify the object. */
  readonly requestJson: string;
  sequence: number;
  /** With `emit: 'deltas'`: the rows of the previous request, until a patch has deleted them. */
  obsoleteRows: readonly Row[] | undefined;
}

/** Maintains views of one relation, each over the rows that pass the filters of the others. */
class Crossfilter {
  /** Applied by the next flush, so a newer value supersedes one that has not been answered. */
  pendingFilters: CrossfilterFilters | undefined;
  #filters: CrossfilterFilters = {};
  /** A copy of `#filters`, since a subscriber may modify it. */
  #emittedFilters: CrossfilterFilters = {};
  readonly #views = new Map<string, LiveView>();
  readonly #outputs = new Map<string, ViewOutput>();
  readonly #entries = new Map<string, Entry>();
  /** The bits of all entries. */
  #activeBits = 0;
  readonly #masks = new FilterMasks();
  /** The last result of `selectRows` in the current flush. */
  #selection: { readonly bits: number; readonly ids: Int32Array } | undefined;
  #context = new BatchContext('UTC');
  #indexes: BrushIndexes;
  readonly #reader: BatchReader;
  readonly #relation: Relation;
  readonly #createPlan: Planner;
  readonly #options: ViewOptions;
  /** The settings that the filters take from the views. */
  #settings = { timeZone: 'UTC', onInvalid: 'fail' };
  #hasRequests = false;

  constructor(relation: Relation, createPlan: Planner, options: ViewOptions) {
    this.#relation = relation;
    this.#createPlan = createPlan;
    this.#options = options;
    this.#reader = new BatchReader(relation);
    this.#indexes = new BrushIndexes(relation, this.#context);
  }

  /** Replaces the views whose request differs. The others keep their state. */
  setRequests(requests: ViewRequests): void {
    const relation = this.#relation;
    const options = this.#options;
    const plans = Object.entries(requests).map(
      ([name, request]) => [name, this.#createPlan(request, ['views', name])] as const,
    );
    this.#updateSettings(plans.map(([, plan]) => plan));
    this.#hasRequests = true;
    for (const [name, plan] of plans) {
      const [request, previous] = [requests[name], this.#outputs.get(name)];
      const requestJson = JSON.stringify(request);
      if (requestJson === previous?.requestJson) continue;
      const obsoleteRows =
        options.emit === 'deltas' && previous?.sequence
          ? (previous.obsoleteRows ?? this.#views.get(name)!.executor.getRows())
          : undefined;
      this.#outputs.set(name, { request, requestJson, sequence: previous?.sequence ?? 0, obsoleteRows });
      this.#views.set(name, new LiveView(relation, plan, options, () => this.#selectRows(name)));
    }
  }

  push(batch: RowBatch): void {
    const masks = this.#masks;
    const { rowIds, rowCount, weights } = batch;
    if (masks.isInUse && !weights) {
      masks.reserve(rowIds);
      masks.fill(rowIds, 0);
      for (const { bit, filter } of this.#entries.values()) masks.update([batch], rowCount, filter, bit);
      this.#indexes.insert(batch);
    }
    for (const [name, view] of this.#views) {
      const ids = masks.select(rowIds, this.#getOtherBits(name));
      view.push(ids === rowIds ? batch : this.#reader.createBatch(ids, !!weights));
    }
    if (masks.isInUse && weights) masks.fill(rowIds, RETRACTED_BIT);
  }

  flush(missingFields: MissingFields): CrossfilterPatch | undefined {
    if (!this.#hasRequests) return undefined;
    const { pendingFilters } = this;
    this.pendingFilters = undefined;
    if (pendingFilters) this.#applyFilters(pendingFilters);
    this.#selection = undefined;
    const patches = [...this.#views].flatMap(([name, view]) => {
      const patch = view.flush(missingFields, this.#getFilterFields(name));
      if (!patch) return [];
      const output = this.#outputs.get(name)!;
      const { request, obsoleteRows: deletes = patch.deletes } = output;
      output.obsoleteRows = undefined;
      return [[name, { ...patch, sequence: output.sequence++, deletes, request }] as const];
    });
    return patches.length > 0 || pendingFilters ? { patches, filters: this.#emittedFilters } : undefined;
  }

  getExpiryDelay(): number {
    return Math.min(...this.#views.values().map((view) => view.getExpiryDelay()));
  }

  /** Returns the fields of the entries that filter a view. */
  #getFilterFields(viewName: string): string[] {
    const fields: string[] = [];
    for (const [name, { filter }] of this.#entries)
      if (name !== viewName) fields.push(...filter.plan.fields.keys());
    return fields;
  }

  #updateSettings(plans: readonly Plan[]): void {
    const zones = new Set(plans.map((plan) => plan.timeZone).filter((zone) => zone !== 'UTC'));
    if (zones.size > 1)
      throw createRequestError(
        ['views'],
        `the views share their filters, so they need one timeZone, not ${[...zones].join(' and ')}.`,
      );
    const [timeZone = 'UTC'] = zones;
    const onInvalid = plans.every((plan) => plan.skipsInvalid) ? 'skip' : 'fail';
    if (timeZone === this.#settings.timeZone && onInvalid === this.#settings.onInvalid) return;
    // The next flush evaluates the filters again, with the new settings.
    if (this.#entries.size > 0) this.pendingFilters ??= this.#filters;
    for (const name of this.#entries.keys()) this.#setEntry(name, []);
    this.#settings = { timeZone, onInvalid };
    this.#context = new BatchContext(timeZone);
    this.#indexes = new BrushIndexes(this.#relation, this.#context);
  }

  #applyFilters(filters: CrossfilterFilters): void {
    this.#filters = filters;
    this.#emittedFilters = structuredClone(filters);
    for (const name of new Set([...this.#entries.keys(), ...Object.keys(filters)])) {
      const specs = (Object.hasOwn(filters, name) && filters[name]) || [];
      if (JSON.stringify(specs) !== JSON.stringify(this.#entries.get(name)?.specs ?? []))
        this.#setEntry(name, specs);
    }
  }

  #setEntry(name: string, specs: readonly FilterSpec[]): void {
    const masks = this.#masks;
    const plan = this.#createPlan({ filters: specs, ...this.#settings }, ['filters', name]);
    const filter = new RowFilter(plan, this.#context);
    const previous = this.#entries.get(name);
    const bit = previous?.bit ?? this.#allocateBit(name);
    const candidateIds = previous && this.#indexes.findCandidates(previous.specs, specs);
    const ids = candidateIds ? masks.select(candidateIds, RETRACTED_BIT) : this.#relation.getRowIds();
    if (!masks.isInUse) masks.reserve(ids);
    const changedIds = masks.update(this.#reader.createBatches(ids), ids.length, filter, bit);

    this.#entries.set(name, { bit, specs, filter });
    this.#activeBits |= bit;
    // Views with the same filters share their selections and their gathered columns.
    for (const [bits, group] of Map.groupBy(this.#views, ([viewName]) => this.#getOtherBits(viewName)))
      if (bits & bit)
        this.#moveRows(
          group.map(([, view]) => view),
          changedIds,
          bits,
          bit,
        );
    if (specs.length > 0) return;
    this.#entries.delete(name);
    this.#activeBits &= ~bit;
  }

  /** Updates `views`, which are filtered by `bits`, with the rows whose `changedBit` has changed. */
  #moveRows(views: readonly LiveView[], changedIds: Int32Array, bits: number, changedBit: number): void {
    const masks = this.#masks;
    const reader = this.#reader;
    const leavingIds = masks.select(changedIds, bits, changedBit);
    // Aggregating the rows that stay is then cheaper than retracting those that leave.
    if (views.every(({ rowCount }) => 2 * leavingIds.length > rowCount)) {
      for (const view of views) view.invalidate();
      return;
    }
    for (const batch of reader.createBatches(leavingIds, true)) for (const view of views) view.push(batch);
    for (const batch of reader.createBatches(masks.select(changedIds, bits)))
      for (const view of views) view.push(batch);
  }

  /** Returns the rows that pass the filters of a view. Only a flush may call it. */
  #selectRows(viewName: string): Int32Array {
    const bits = this.#getOtherBits(viewName);
    if (this.#selection?.bits !== bits)
      this.#selection = { bits, ids: this.#masks.select(this.#relation.getRowIds(), bits) };
    return this.#selection.ids;
  }

  /** Returns the bits of the entries that filter a view. */
  #getOtherBits(viewName: string): number {
    return this.#activeBits & ~(this.#entries.get(viewName)?.bit ?? 0);
  }

  #allocateBit(name: string): number {
    const usedBits = this.#activeBits | RETRACTED_BIT;
    if (usedBits === -1)
      throw createRequestError(
        ['filters', name],
        `at most ${MAX_ACTIVE_ENTRIES} entries can have filters at once.`,
      );
    return ~usedBits & (usedBits + 1);
  }
}

/** Validates a value of `filters$`, and returns a plain copy of it. */
export function copyFilters(filters: unknown): CrossfilterFilters {
  if (!isRecord(filters))
    throw createRequestError(['filters'], `expected lists of filters by name, not ${formatValue(filters)}.`);
  checkJson(filters, 'filters', { dates: true });
  return JSON.parse(JSON.stringify(filters)) as CrossfilterFilters;
}

/** Emits the patches of the views for the latest values of `requests` and `filters`. */
export function observeCrossfilterPatches(
  relation: Relation,
  requests: Observable<ViewRequests>,
  filters: Observable<unknown>,
  createPlan: Planner,
  options: ViewOptions,
): Observable<CrossfilterPatch> {
  return defer(() => {
    const crossfilter = new Crossfilter(relation, createPlan, options);
    const triggers = merge(
      requests.pipe(tap((value) => crossfilter.setRequests(value))),
      filters.pipe(
        map(copyFilters),
        tap((value) => (crossfilter.pendingFilters = value)),
      ),
    );
    return observeFlushes(relation, crossfilter, options, triggers);
  });
}
