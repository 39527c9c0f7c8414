import { styleText } from 'node:util';
import { createLogUpdate } from 'log-update';
import type { Plan } from '../plan/plan.ts';
import type { Chunk } from '../plan/result-types.ts';
import { getTableColumns } from './results.ts';
import { createTextFormatter, formatCount, truncateToWidth } from './table.ts';

const BAR_WIDTH = 30;
const getScreenWidth = (): number => process.stdout.columns || 80;

/** A source of unknown size, such as a pipe, has no progress bar until it ends. */
export function formatProgress({ progress, lastOffset, stop }: Chunk): string {
  const status = formatCount(lastOffset + 1, 'row') + (stop ? `  ${stop}` : '');
  if (progress === 0) return status;
  const text = ` ${String(Math.floor(progress * 100)).padStart(3)}%  ${status}`;
  const width = Math.max(Math.min(BAR_WIDTH, getScreenWidth() - text.length), 0);
  const filledWidth = Math.round(progress * width);
  return (
    styleText('cyan', '█'.repeat(filledWidth)) + styleText('dim', '░'.repeat(width - filledWidth)) + text
  );
}

/** Redraws the rows that fit on the terminal, above a progress bar. Clears them, and returns the final chunk. */
export async function drawLiveTable(plan: Plan, chunks: AsyncIterable<Chunk>): Promise<Chunk> {
  const redraw = createLogUpdate(process.stdout, { showCursor: true });
  const formatRows = createTextFormatter(getTableColumns(plan, []));
  let chunk!: Chunk;
  try {
    for await (chunk of chunks) {
      if (chunk.stop) continue;
      const maxRows = Math.max((process.stdout.rows || 24) - 6, 1);
      // A wrapped line would scroll the top of the table off the screen, where it cannot be redrawn.
      const lines = formatRows(chunk.rows.slice(0, maxRows), true).map((line) =>
        truncateToWidth(line, getScreenWidth()),
      );
      const hiddenCount = chunk.rows.length - maxRows;
      if (hiddenCount > 0) lines.push(styleText('dim', `and ${hiddenCount.toLocaleString('en-US')} more`));
      redraw([...lines, '', formatProgress(chunk)].join('\n'));
    }
  } finally {
    redraw.clear();
  }
  return chunk;
}
