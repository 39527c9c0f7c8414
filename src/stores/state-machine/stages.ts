import { formatValue } from '../../core/errors.ts';
import type { AppendResult, DiscardCommand, PublishCommand, StageCommand } from '../driver.ts';
import type { Appended } from '../types.ts';
import { createAppendResult } from './append.ts';
import { createStreamError, getState, getStateOrInitial, type Context } from './context.ts';
import {
  addRecords,
  checkQuota,
  checkWritable,
  splitPayload,
  sumSizes,
  type BatchContent,
  type BatchSize,
} from './records.ts';
import type { Transaction } from './transaction.ts';

const DEFAULT_LEASE_MS = 7 * 24 * 3_600_000;
/** A stage is published in one commit, so its size is limited to this multiple of `maxBatchBytes`. */
const MAX_STAGE_BATCHES = 32;
/** Minimum interval between sweeps, each of which loads every stage of the stream. */
const SWEEP_INTERVAL_MS = 60_000;

interface Stage {
  readonly key: string;
  readonly parts: readonly BatchSize[];
  readonly lease: number;
  readonly expiresAt: number;
  /** The offsets of a published stage, retained to make `publish` idempotent. */
  readonly published?: Appended;
}

const getPartKey = (key: string, part: number): string => `${part}:${key}`;

function findActiveStage({ transaction, now }: Context, key: string): Stage | undefined {
  const stage = transaction.getValue<Stage>('stages', key);
  return stage && stage.expiresAt > now ? stage : undefined;
}

function deleteParts(transaction: Transaction, { key, parts }: Stage, firstPart = 0): void {
  for (let part = firstPart; part < parts.length; part++) {
    transaction.setValue('parts', getPartKey(key, part), undefined);
  }
}

function deleteStage(transaction: Transaction, stage: Stage): void {
  deleteParts(transaction, stage);
  transaction.setValue('stages', stage.key, undefined);
}

function createStageNotFoundError({ name }: Context, key: string, missing: string): Error {
  const description = `has no ${missing} staged under ${formatValue(key)}. The stage was discarded or its lease expired: stage it again.`;
  return createStreamError(name, 'STAGE_NOT_FOUND', description, { key });
}

export function stageRecords(context: Context, command: StageCommand): null {
  const { transaction, name, now, limits } = context;
  const { key, part = 0, lease = DEFAULT_LEASE_MS } = command;
  const state = getStateOrInitial(context);
  const activeStage = findActiveStage(context, key);
  if (activeStage?.published) return null;
  if (part > (activeStage?.parts.length ?? 0))
    throw createStageNotFoundError(context, key, `part ${part - 1}`);
  const contents = splitPayload(command);
  const parts = [...(activeStage?.parts.slice(0, part) ?? []), sumSizes(contents)];
  const total = sumSizes(parts);
  checkWritable(context, state, total.count);
  checkQuota(context, state, total);
  const maxBytes = limits.maxBatchBytes * MAX_STAGE_BATCHES;
  if (total.bytes > maxBytes) {
    const description = `cannot stage more than ${maxBytes} bytes under one key. Publish in smaller steps.`;
    throw createStreamError(name, 'BATCH_TOO_LARGE', description, {
      key,
      bytes: total.bytes,
      limit: maxBytes,
    });
  }
  const replacedStage = transaction.getValue<Stage>('stages', key);
  if (replacedStage) deleteParts(transaction, replacedStage, part);
  const expiresAt = now + lease;
  transaction.setValue('parts', getPartKey(key, part), contents);
  transaction.setValue('stages', key, { key, parts, lease, expiresAt } satisfies Stage);
  transaction.state = { ...state, stagesDueAt: Math.min(state.stagesDueAt ?? Infinity, expiresAt) };
  return null;
}

export function publishStage(context: Context, { key, close }: PublishCommand): AppendResult {
  const { transaction, now } = context;
  const state = getState(context);
  const stage = findActiveStage(context, key);
  if (!state || !stage) throw createStageNotFoundError(context, key, 'records');
  if (stage.published) return createAppendResult(state, stage.published, true);
  checkWritable(context, state, sumSizes(stage.parts).count);
  const partKeys = stage.parts.map((_, part) => getPartKey(key, part));
  transaction.prefetchEntries('parts', partKeys);
  const contents = partKeys.flatMap((partKey) => transaction.getValue<BatchContent[]>('parts', partKey)!);
  const published = addRecords(context, state, contents, close);
  deleteParts(transaction, stage);
  const publishedStage: Stage = { ...stage, parts: [], expiresAt: now + stage.lease, published };
  transaction.setValue('stages', key, publishedStage);
  return createAppendResult(transaction.state!, published, false);
}

export function discardStage(context: Context, { key }: DiscardCommand): null {
  const stage = findActiveStage(context, key);
  if (stage && !stage.published) deleteStage(context.transaction, stage);
  return null;
}

/** Deletes the stages whose lease has expired, published or not. */
export function sweepStages({ transaction, now }: Context): void {
  let nextExpiry = Infinity;
  for (const stage of transaction.getValues<Stage>('stages')) {
    if (stage.expiresAt <= now) deleteStage(transaction, stage);
    else nextExpiry = Math.min(nextExpiry, stage.expiresAt);
  }
  const stagesDueAt = nextExpiry < Infinity ? Math.max(nextExpiry, now + SWEEP_INTERVAL_MS) : undefined;
  transaction.updateState({ stagesDueAt });
}
