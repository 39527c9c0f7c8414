import { iterate } from '../../operators/iterate.ts';
import { planRequest } from '../../plan/plan.ts';
import type { Chunk } from '../../plan/result-types.ts';
import { processStream } from '../../requests/process.ts';
import { toResult } from '../../requests/run-plans.ts';
import { getRunOptions, type Flags } from '../flags.ts';
import { openInput } from '../input.ts';
import { printJsonLines, printLines } from '../output.ts';
import { buildRequest } from '../request-flags.ts';
import { createRowPrinter, getOutputNames, getTableColumns, printResult, reportIssues } from '../results.ts';

/** A shorter interval only makes the terminal flicker. */
const REDRAW_INTERVAL_MS = 50;

export async function runProcess(file: string, flags: Flags): Promise<void> {
  const request = buildRequest(flags);
  const options = getRunOptions(flags);
  const plan = planRequest(request, options);
  const { source, hasHeader, getHeader } = openInput(file, flags);
  const usesTable = [flags.key, flags.join, flags.on, flags.as, flags.joinKey].some(
    (flag) => flag !== undefined,
  );
  using table = usesTable ? await (await import('../open-table.ts')).openTable(source, flags) : undefined;
  const chunkKind = table ? 'snapshot' : plan.chunkKind;
  const iterateChunks = (every?: number): AsyncIterable<Chunk> =>
    iterate<Chunk>(
      table
        ? table.observeQuery(request, { every })
        : source.pipe(processStream(request, { ...options, every })),
    );
  if (plan.chunkKind === 'snapshot' && process.stdout.isTTY && !(flags.json ?? flags.stream ?? flags.csv)) {
    const { drawLiveTable, formatProgress } = await import('../live-table.ts');
    const finalChunk = await drawLiveTable(plan, iterateChunks(REDRAW_INTERVAL_MS));
    reportIssues(finalChunk.issues);
    await printResult(plan, toResult(finalChunk), false);
    return printLines(['', formatProgress(finalChunk)]);
  }

  // Rows can be printed incrementally only if all columns are known at the start.
  const hasFixedColumns = plan.columns !== undefined || hasHeader;
  const isIncremental =
    chunkKind === 'append' && hasFixedColumns && plan.overlays.length === 0 && !flags.json;
  const isCsv = flags.csv === true;
  const getNames = (): readonly string[] => getOutputNames([plan], getHeader());
  const printRows = createRowPrinter((rows) => getTableColumns(plan, rows, getNames()), isCsv);
  for await (const chunk of iterateChunks(flags.stream || isIncremental ? undefined : Infinity)) {
    if (chunk.stop) reportIssues(chunk.issues);
    if (flags.stream || flags.json) await printJsonLines([flags.stream ? chunk : toResult(chunk)]);
    else if (isIncremental) await printRows(chunk.rows, chunk.stop !== undefined);
    else await printResult(plan, toResult(chunk), isCsv, getNames());
  }
}
