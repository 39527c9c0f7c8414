import { pickStop, type Mutable, type Page, type StopReason } from '../core/page.ts';
import type { ColumnarBatch } from '../core/record-batch.ts';
import type { ChunkPatch } from '../plan/result-types.ts';
import type { Executor } from './executor.ts';
import type { ResultView } from './plan-operator.ts';
import { createPassMismatchError } from './project-operator.ts';
import type { Task } from './task.ts';

/** Where a pass stopped. It is part of a saved state. */
export interface PassEnd {
  readonly stop: StopReason;
  readonly lastOffset: number;
}

/** Drives an executor with the pages of a source, and tracks its position there over all passes. */
export class Run {
  lastOffset = -1;
  progress = 0;
  sequence = 0;
  /** The offset of the first record of the first pass. Later passes must begin there. */
  firstOffset: number | undefined;
  /** Later passes cover the same rows as the first. */
  firstPassEnd: PassEnd | undefined;
  /** Set when the last pass has stopped. */
  stop: StopReason | undefined;
  /** The stop of the run that this one resumes. */
  previousStop: StopReason | undefined;
  /** The next patch would differ from the last. */
  isDirty = false;
  /** More records are known to be waiting. */
  isBehind = false;
  readonly executor: Executor;

  constructor(executor: Executor) {
    this.executor = executor;
  }

  /** False while a field's numbers may be in another unit than milliseconds, since the run may yet fail for that. */
  get canEmit(): boolean {
    return this.isDirty && !this.stop && !this.executor.context.epochCheck.getPendingError();
  }

  /** The last record that any pass has consumed. */
  get maxOffset(): number {
    return this.firstPassEnd?.lastOffset ?? this.lastOffset;
  }

  /** Processes a page, whose records are in `batch`. Returns true if that ended the pass. */
  consume(page: Page<unknown>, batch: ColumnarBatch): boolean {
    this.isBehind ||= page.connecting === true;
    if (page.connecting) return false;
    const { executor } = this;
    const { passes } = executor.plan;
    let { rowCount, lastOffset, stop } = this.#clampToFirstPass(page, batch.rowCount);
    const passEndOffset = stop && lastOffset;
    if (passes > 1 && executor.filter.rowCount === 0 && rowCount > 0)
      this.#checkFirstOffset(page.offsets[0]!);

    if (executor.remainingRowCount === 0) {
      [rowCount, lastOffset, stop] = [0, this.lastOffset, this.previousStop ?? 'MaxRecords'];
    } else if (rowCount > 0) {
      rowCount = executor.push(batch, rowCount);
      if (executor.remainingRowCount === 0) {
        const limitOffset = page.offsets[rowCount - 1]!;
        [stop, lastOffset] = [
          pickStop('MaxRecords', limitOffset === lastOffset ? stop : undefined),
          limitOffset,
        ];
      }
    }
    if (page.skipped !== undefined && executor.remainingRowCount > 0 && lastOffset === page.lastOffset)
      executor.issues.add('MALFORMED_JSON', '', 1, () => page.skipped!);
    executor.window?.setSourceStatus(stop === 'Done' ? 'ended' : page.behind ? 'behind' : 'live');

    const isBehind = page.behind === true || !executor.isLastPass;
    const hasCaughtUp = this.isBehind && !isBehind;
    this.isDirty ||=
      rowCount > 0 || hasCaughtUp || (this.sequence === 0 ? !page.behind : lastOffset > this.lastOffset);
    this.isBehind = isBehind;
    this.lastOffset = lastOffset;
    const pageProgress = (executor.pass + (stop === 'Done' ? 1 : (page.progress ?? 0))) / passes;
    const fraction = stop === 'Done' || rowCount === batch.rowCount ? 1 : rowCount / batch.rowCount;
    if (pageProgress > this.progress)
      this.progress =
        fraction === 1 ? pageProgress : this.progress + (pageProgress - this.progress) * fraction;
    if (stop) this.#endPass({ stop, lastOffset }, lastOffset === passEndOffset);
    return stop !== undefined;
  }

  #checkFirstOffset(offset: number): void {
    if (offset !== (this.firstOffset ??= offset))
      throw createPassMismatchError(
        `it first began at offset ${this.firstOffset}, and at ${offset} the next time`,
      );
  }

  /** Returns the part of `page` that the first pass covered too. */
  #clampToFirstPass(
    page: Page<unknown>,
    rowCount: number,
  ): { rowCount: number; lastOffset: number; stop: StopReason | undefined } {
    const { firstPassEnd: end } = this;
    const { lastOffset, stop } = page;
    if (end && end.stop !== 'Done' && lastOffset >= end.lastOffset) {
      while (rowCount > 0 && page.offsets[rowCount - 1]! > end.lastOffset) rowCount--;
      return { rowCount, ...end };
    }
    if (end && (stop ? stop !== end.stop || lastOffset !== end.lastOffset : lastOffset > end.lastOffset))
      throw createPassMismatchError(
        `it first stopped with ${end.stop} at offset ${end.lastOffset}, and not so the next time`,
      );
    return { rowCount, lastOffset, stop };
  }

  #endPass(end: PassEnd, hasReadAllRows: boolean): void {
    const { executor } = this;
    const epochError = executor.context.epochCheck.getPendingError();
    if (epochError) throw epochError;
    if (hasReadAllRows) executor.project.checkStatistics();
    this.isDirty = true;
    if (executor.isLastPass) this.stop = end.stop;
    else this.firstPassEnd = end;
  }

  beginNextPass(): void {
    this.executor.beginNextPass();
    this.lastOffset = -1;
  }

  /** Returns the next patch, which is the last if the run has stopped. */
  *flush(): Task<{ patch: Mutable<ChunkPatch>; view: ResultView | undefined }> {
    const { executor, progress, lastOffset, stop } = this;
    this.isDirty = false;
    const { patch: output, view } = yield* executor.flush(stop !== undefined);
    const patch: Mutable<ChunkPatch> = {
      kind: executor.plan.chunkKind,
      sequence: this.sequence++,
      progress,
      lastOffset,
      ...output,
    };
    if (stop) patch.stop = stop;
    else if (this.isBehind) patch.behind = true;
    return { patch, view };
  }
}
