import type { SchedulerLike } from 'rxjs';
import type { BatchView } from '../components/batch-view.ts';
import { isNearUnixEpoch, type Epoch } from '../components/epoch.ts';
import { readList, readNumbers, serializeNumbers } from '../components/saved-state.ts';
import { checkMemory } from '../core/memory-budget.ts';
import { createSteadyClock } from '../core/clock.ts';
import { createOffsets } from '../core/page.ts';
import type { Plan } from '../plan/plan.ts';
import type { Issue } from '../plan/result-types.ts';
import type { AggregateResult } from './aggregate-result.ts';
import { Aggregation } from './aggregation.ts';
import { hasFill, type WindowBounds } from './filled-groups.ts';
import { IssueLog } from './issues.ts';
import type { OperatorOutput, PlanOperator } from './plan-operator.ts';
import type { Task } from './task.ts';
import { Watermark } from './watermark.ts';

const LATE_PROBLEM = 'came too late for the window.';

/** Aggregates the last `size` of event time or of the clock, with one aggregation for each pane of length `step`. It keeps no rows. */
export class WindowOperator implements PlanOperator {
  bufferedValueCount = 0;
  #byteLength = 0;
  readonly #window: NonNullable<Plan['window']>;
  readonly #epoch: Epoch | undefined;
  readonly #panes = new Map<number, Aggregation>();
  readonly #watermark: Watermark;
  /** The records that are late only if the watermark's candidate is no outlier. They stay in their panes. */
  #candidateIssues = new IssueLog();
  /** The panes before this index have been evicted. */
  #firstPaneIndex = -Infinity;
  /** How long the source was caught up without a later event, before `idleStartTime`. */
  #previousIdleTime = 0;
  /** A wall time, since it is saved. Undefined while the source is not caught up. */
  #idleStartTime: number | undefined;
  #bounds: WindowBounds | undefined;
  readonly #plan: Plan;
  readonly #result: AggregateResult;
  readonly #issues: IssueLog;
  readonly #getTime: () => number;

  constructor(plan: Plan, result: AggregateResult, issues: IssueLog, scheduler: SchedulerLike) {
    this.#plan = plan;
    this.#result = result;
    this.#issues = issues;
    this.#getTime = createSteadyClock(scheduler);
    this.#window = plan.window!;
    this.#watermark = new Watermark(this.#window.size);
    // Virtual time starts in 1970, so small numbers really are milliseconds there.
    this.#epoch = this.#window.epoch ?? (isNearUnixEpoch(scheduler.now()) ? 'ms' : undefined);
  }

  /** Returns the index of the first pane of the window whose last pane contains `time`. */
  #getFirstPaneIndex(time: number): number {
    return Math.floor(time / this.#window.step) - this.#window.size / this.#window.step + 1;
  }

  /** Advances the window, and drops the rows that are late or too far ahead. It runs before the request's filters. */
  advance(batch: BatchView): BatchView {
    const { field, size, maxSkew = size / 2 } = this.#window;
    // A date grouper on the same field then needs no `epoch` of its own.
    if (this.#epoch === 'ms') batch.context.epochCheck.confirm(field);
    const times = batch.getInstants(field, this.#epoch);
    const watermark = this.#watermark;
    const now = this.#getTime();
    const isOnClock = this.#window.anchor === 'clock';
    const previousTime = watermark.time;
    const idleEndTime = watermark.confirmedTime + this.#getIdleTime();
    const mask = batch.allocateInt32();
    for (let row = 0; row < batch.rowCount; row++) {
      const time = times[row]!;
      const isLate = this.#isLate(time, isOnClock ? now : watermark.getReferenceTime(time));
      mask[row] = isLate || time > now + maxSkew ? 0 : 1;
      if (isLate) this.#reportIssue('LATE_RECORD', batch, row, LATE_PROBLEM);
      else if (mask[row] === 0)
        this.#reportIssue('FUTURE_RECORD', batch, row, 'is further ahead of the clock than maxSkew.');
      else if (!isOnClock && !Number.isNaN(time)) {
        const endTime = watermark.hasCandidate ? watermark.time : NaN;
        if (watermark.hasCandidate && this.#isLate(time, endTime))
          this.#reportIssue('LATE_RECORD', batch, row, LATE_PROBLEM, this.#candidateIssues);
        watermark.observe(time, time >= now - size || time <= idleEndTime + size);
        if (!Number.isNaN(endTime)) this.#resolveCandidateIssues(endTime);
      }
    }
    if (watermark.time !== previousTime) [this.#previousIdleTime, this.#idleStartTime] = [0, undefined];
    this.#evictPanes(this.#getFirstPaneIndex(isOnClock ? now : watermark.confirmedTime));
    return batch.filter(mask);
  }

  #isLate(time: number, endTime: number): boolean {
    const { step, size, lateness = Infinity } = this.#window;
    // Most records are well inside the window, which takes no division to see.
    const isInside = time >= endTime - size + step;
    return (
      time < endTime - lateness || (!isInside && Math.floor(time / step) < this.#getFirstPaneIndex(endTime))
    );
  }

  /** The issues stand once the candidate is confirmed, and are void once it is dropped as an outlier. */
  #resolveCandidateIssues(candidateTime: number): void {
    const { confirmedTime, time } = this.#watermark;
    if (confirmedTime >= candidateTime) this.#issues.deserialize(this.#candidateIssues.list());
    else if (time >= candidateTime) return;
    this.#candidateIssues = new IssueLog();
  }

  /** Returns the issues of the run, with those that later records may revoke. */
  addPendingIssues(): IssueLog {
    const { field, step, size, anchor } = this.#window;
    const issues = new IssueLog();
    issues.deserialize([...this.#issues.list(), ...this.#candidateIssues.list()]);
    const endIndex = this.#getFirstPaneIndex(this.#getEndTime()) + size / step;
    for (const index of anchor === 'clock' ? [] : this.#getPaneIndexes(endIndex, Infinity)) {
      issues.add('FUTURE_RECORD', field, this.#panes.get(index)!.rowCount, () => {
        const time = new Date(index * step).toISOString();
        return `Field "${field}": a record at about ${time} is more than the window's size ahead of its neighbors.`;
      });
    }
    return issues;
  }

  /** Iterates over the panes that the window has passed, or over those that exist, whichever are fewer. */
  #evictPanes(firstIndex: number): void {
    const panes = this.#panes;
    const previousFirstIndex = this.#firstPaneIndex;
    this.#firstPaneIndex = firstIndex;
    const passedCount = firstIndex - previousFirstIndex;
    for (const index of passedCount < panes.size
      ? createOffsets(previousFirstIndex, passedCount)
      : panes.keys()) {
      if (index >= firstIndex) continue;
      this.bufferedValueCount -= panes.get(index)?.bufferedValueCount ?? 0;
      this.#byteLength -= panes.get(index)?.getByteLength() ?? 0;
      panes.delete(index);
    }
  }

  #reportIssue(
    code: Issue['code'],
    batch: BatchView,
    row: number,
    problem: string,
    issues = this.#issues,
  ): void {
    const { field } = this.#window;
    issues.add(code, field, 1, () => `${batch.formatCellLocation(field, row)}: the record ${problem}`);
  }

  getByteLength(): number {
    return this.#byteLength;
  }

  push(batch: BatchView): void {
    const times = batch.getInstants(this.#window.field, this.#epoch);
    const rowsByPane = new Map<number, number[]>();
    // Rows that the window passed within this batch are still read, so that their invalid values are reported.
    const passedIndex = this.#firstPaneIndex - 1;
    // Adjacent rows are usually in the same pane.
    let previousIndex = NaN;
    let paneRows: number[] = [];
    for (let row = 0; row < batch.rowCount; row++) {
      const index = Math.max(Math.floor(times[row]! / this.#window.step), passedIndex);
      if (Number.isNaN(index))
        this.#reportIssue('MISSING_TIME', batch, row, 'has no time, so it is in no window.');
      else {
        if (index !== previousIndex)
          paneRows = rowsByPane.getOrInsertComputed((previousIndex = index), () => []);
        paneRows.push(row);
      }
    }
    for (const [index, rows] of rowsByPane) {
      const paneBatch =
        rows.length === batch.rowCount ? batch : batch.select(new Int32Array(rows), rows.length);
      if (index === passedIndex) new Aggregation(this.#plan, true).push(paneBatch);
      else this.#updatePane(index, (pane) => pane.push(paneBatch));
    }
  }

  #updatePane(index: number, update: (pane: Aggregation) => void): void {
    const previousCount = this.#panes.get(index)?.bufferedValueCount ?? 0;
    this.#byteLength -= this.#panes.get(index)?.getByteLength() ?? 0;
    const pane = this.#panes.getOrInsertComputed(index, () => new Aggregation(this.#plan));
    update(pane);
    checkMemory((this.#byteLength += pane.getByteLength()), this.#plan.limits.memoryBytes);
    this.bufferedValueCount += pane.bufferedValueCount - previousCount;
  }

  /** The clock expires panes only while the source is live. For a source that has ended, it expires none. */
  setSourceStatus(status: 'behind' | 'live' | 'ended'): void {
    this.#previousIdleTime = status === 'ended' ? 0 : this.#getIdleTime();
    this.#idleStartTime = status === 'live' ? this.#getTime() : undefined;
  }

  #getIdleTime(): number {
    return (
      this.#previousIdleTime + (this.#idleStartTime === undefined ? 0 : this.#getTime() - this.#idleStartTime)
    );
  }

  /** Returns a time in the last pane of the window, or -Infinity before the first record. */
  #getEndTime(): number {
    return this.#window.anchor === 'clock' ? this.#getTime() : this.#watermark.time + this.#getIdleTime();
  }

  /** Returns the indexes of the panes from `start` up to `end`, in ascending order. */
  #getPaneIndexes(start: number, end: number): number[] {
    return [...this.#panes.keys()]
      .filter((index) => index >= start && index < end)
      .sort((left, right) => left - right);
  }

  /** Returns the range of event time that the last flush covered, or undefined if it had none. */
  getBounds(): WindowBounds | undefined {
    return this.#bounds;
  }

  /** Returns the time until the result changes, if no record arrives. */
  getExpiryDelay(): number {
    const { step, size, anchor } = this.#window;
    const time = this.#getEndTime();
    if (time === -Infinity || (anchor === 'event' && this.#idleStartTime === undefined)) return Infinity;
    const firstIndex = this.#getFirstPaneIndex(time);
    const endIndex = firstIndex + size / step;
    if (hasFill(this.#plan)) return endIndex * step - time;
    const [oldestIndex = Infinity] = this.#getPaneIndexes(firstIndex, endIndex);
    const [nextIndex = Infinity] = anchor === 'clock' ? this.#getPaneIndexes(endIndex, Infinity) : [];
    return Math.min(oldestIndex * step + size, nextIndex * step) - time;
  }

  *flush(isFinal: boolean): Task<OperatorOutput> {
    const merged = new Aggregation(this.#plan);
    const { step, size } = this.#window;
    const firstIndex = this.#getFirstPaneIndex(this.#getEndTime());
    this.#bounds =
      firstIndex === -Infinity
        ? undefined
        : { windowStart: firstIndex * step, windowEnd: firstIndex * step + size };
    for (const index of this.#getPaneIndexes(firstIndex, firstIndex + size / step)) {
      yield* merged.merge(this.#panes.get(index)!);
      yield;
    }
    return yield* this.#result.flush(merged, isFinal, this.#bounds);
  }

  *merge(source: this): Task {
    const [endTime, sourceEndTime] = [this, source].map((window) =>
      window.#getIdleTime() > 0 ? window.#watermark.time + window.#getIdleTime() : -Infinity,
    );
    this.#watermark.merge(source.#watermark);
    this.#previousIdleTime = Math.max(Math.max(endTime!, sourceEndTime!) - this.#watermark.time || 0, 0);
    if (this.#watermark.time >= source.#watermark.time)
      this.#candidateIssues.deserialize(source.#candidateIssues.list());
    for (const [index, pane] of source.#panes)
      yield* this.#panes.getOrInsertComputed(index, () => new Aggregation(this.#plan)).merge(pane);
    this.bufferedValueCount = this.#panes
      .values()
      .reduce((count, pane) => count + pane.bufferedValueCount, 0);
    this.#byteLength = this.#panes.values().reduce((sum, pane) => sum + pane.getByteLength(), 0);
  }

  /** The time at which the source became idle is saved too, so that panes expire while no run is active. */
  serialize(): unknown {
    const panes = [...this.#panes].sort(([left], [right]) => left - right);
    const idleSince = this.#idleStartTime === undefined ? NaN : this.#idleStartTime - this.#previousIdleTime;
    return [
      serializeNumbers(Float64Array.of(this.#watermark.confirmedTime, idleSince)),
      // Adding 0 turns -0 into 0.
      panes.map(([index]) => index + 0),
      panes.map(([, pane]) => pane.serialize()),
      serializeNumbers(Float64Array.from(this.#watermark.serialize())),
      this.#candidateIssues.list(),
    ];
  }

  deserialize(state: unknown): void {
    // Release 0.1.0 saved only the first three.
    const [times, indexList, paneStates, watermarkState = [], candidateIssues = []] = readList(state);
    const [maxEventTime, idleSince] = readNumbers(times, 2) as [number, number];
    this.#watermark.deserialize(maxEventTime, readNumbers(watermarkState));
    this.#candidateIssues.deserialize(candidateIssues);
    this.#idleStartTime = Number.isNaN(idleSince) ? undefined : Math.min(idleSince, this.#getTime());
    const indexes = readNumbers(indexList);
    for (const [position, paneState] of readList(paneStates, indexes.length).entries())
      this.#updatePane(indexes[position]!, (pane) => pane.deserialize(paneState));
  }
}
