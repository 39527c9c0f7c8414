import { hash } from 'node:crypto';
import { lastValueFrom, of } from 'rxjs';
import type { RequestLimits } from '../plan/limits.ts';
import type { TideRequest } from '../plan/request-types.ts';
import type { Chunk, Result } from '../plan/result-types.ts';
import { mergeStates } from '../requests/merge-states.ts';
import { toResult } from '../requests/run-plans.ts';

/** One path in 64 ends a block. Only the path decides, so adding or removing a file changes no other block. */
const isBlockBoundary = (path: string): boolean => hash('sha256', path, 'buffer')[0]! < 4;

function splitIntoBlocks(results: ReadonlyMap<string, Result>): Result[][] {
  const blocks: Result[][] = [[]];
  for (const [path, result] of results) {
    blocks.at(-1)!.push(result);
    if (isBlockBoundary(path)) blocks.push([]);
  }
  return blocks.filter(({ length }) => length > 0);
}

/**
 * Returns a function that merges the states of files, in map order. It memoizes the merged state of each block of
 * consecutive files, so that one change in a large directory does not deserialize every file's state.
 */
export function createBlockMerger(
  request: TideRequest,
  limits: RequestLimits,
): (results: ReadonlyMap<string, Result>) => Promise<Result> {
  const cacheByFirstResult = new WeakMap<Result, { block: Result[]; merged: Result }>();

  async function mergeResults(results: readonly Result[], state: boolean): Promise<Result> {
    const shards = results.map((result) => of(result));
    const chunks = mergeStates(request, shards, { limits, state, every: Infinity });
    return toResult((await lastValueFrom(chunks)) as Chunk);
  }

  async function mergeBlock(block: Result[]): Promise<Result> {
    const cached = cacheByFirstResult.get(block[0]!);
    if (
      cached?.block.length === block.length &&
      block.every((result, index) => result === cached.block[index])
    )
      return cached.merged;
    const merged = await mergeResults(block, true);
    cacheByFirstResult.set(block[0]!, { block, merged });
    return merged;
  }

  return async (results) => {
    const blocks = splitIntoBlocks(results);
    return mergeResults(blocks.length > 1 ? await Promise.all(blocks.map(mergeBlock)) : blocks.flat(), false);
  };
}
