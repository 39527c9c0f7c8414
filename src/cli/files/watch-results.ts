import type { Observable } from 'rxjs';
import { TideError } from '../../core/errors.ts';
import { checkOptions } from '../../core/options.ts';
import { iterate } from '../../operators/iterate.ts';
import { planRequest, type Plan } from '../../plan/plan.ts';
import { createRowSource } from '../../sources/node/read-rows.ts';
import { FORMAT_VALIDATORS } from '../../sources/readers.ts';
import { observeLiveResult, type LiveResult, type LiveResultOptions } from '../../watch/live-result.ts';
import type { WatchNotification } from '../../watch/notifications.ts';
import { getLimits, getReaderOptions, type Flags } from '../flags.ts';
import { openInput, readFirstPage } from '../input.ts';
import { escapeControls, print, printJsonLines, printLines, warn } from '../output.ts';
import { getOutputNames, printResult, reportIssues } from '../results.ts';
import { formatCount } from '../table.ts';
import type { WatchFlags } from './watch.ts';

const CLEAR_SCREEN = '\u001b[H\u001b[2J';

/** A reader's error names the file, but a request's error does not. */
function formatExclusion([path, { message, code }]: [string, TideError]): string {
  return `excluded: ${message.includes(path) ? '' : `${path}: `}${message} [${code}]`;
}

function checkMergeable({ kind, attributes }: Plan): void {
  const twoPassAttribute = attributes.find(({ pass }) => pass > 0);
  if (kind === 'snapshot' && !twoPassAttribute) return;
  const problem = twoPassAttribute
    ? `"${twoPassAttribute.name}" cannot use a statistic of all rows. Watch one file instead`
    : 'it requires --group-by or --agg. For rows, watch one file';
  throw new TideError('NOT_MERGEABLE', `Over a directory a request runs per file, so ${problem}.`);
}

async function drawResult(plan: Plan, path: string, liveResult: LiveResult, flags: Flags): Promise<void> {
  const { result, fileCount, errors } = liveResult;
  const input = plan.columns ? undefined : openInput(path, flags);
  // If the file is unreadable now, the next result reports that.
  if (input) await readFirstPage(input.source).catch(() => {});
  await print(CLEAR_SCREEN);
  if (result) await printResult(plan, result, false, getOutputNames([plan], input?.getHeader() ?? []));
  const status = `${formatCount(fileCount, 'file')}, as of ${new Date().toLocaleTimeString()}`;
  await printLines(['', status, ...[...errors].map(formatExclusion).map(escapeControls)]);
}

function toJson({ result, fileCount, scannedPaths, errors }: LiveResult): object {
  const leftOut = [...errors].map(([path, { code, message }]) => ({ path, code, message }));
  return { rows: [], ...result, files: fileCount, scanned: scannedPaths, leftOut, timestamp: Date.now() };
}

/** Redraws a table on a terminal, and otherwise prints one result per line. */
export async function printLiveResults(
  notifications: Observable<WatchNotification>,
  options: Pick<LiveResultOptions, 'path' | 'isDirectory' | 'request'>,
  flags: WatchFlags,
): Promise<void> {
  const { path, isDirectory, request } = options;
  const limits = getLimits(flags);
  const readerOptions = getReaderOptions(flags);
  const plan = planRequest(request, { limits });
  if (isDirectory) checkMergeable(plan);
  // This reads nothing. It rejects an invalid flag once, instead of for every file.
  if (isDirectory && !flags.format) checkOptions('watch', readerOptions, FORMAT_VALIDATORS);
  else createRowSource(path, readerOptions);

  let previousWarnings = new Set<string>();
  for await (const liveResult of iterate(
    observeLiveResult(notifications, { ...options, readerOptions, limits }),
  )) {
    if (process.stdout.isTTY && !flags.json) await drawResult(plan, path, liveResult, flags);
    else {
      const warnings = new Set(liveResult.errors.entries().map(formatExclusion));
      for (const warning of warnings.difference(previousWarnings)) warn(warning);
      previousWarnings = warnings;
      await printJsonLines([toJson(liveResult)]);
    }
    reportIssues(liveResult.result?.issues ?? []);
  }
}
