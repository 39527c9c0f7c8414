import type { CsvColumn, CsvDialect } from '../../sources/csv/dialect.ts';
import { inspectCsv } from '../../sources/csv/inspect.ts';
import type { Flags } from '../flags.ts';
import { openInput } from '../input.ts';
import { escapeControls, printLines } from '../output.ts';

const formatChar = (char: string | null): string => (char === null ? 'none' : char === '\t' ? 'tab' : char);

function describeColumn({ name, type, numberFormat, dateOrder }: CsvColumn): string {
  const { decimal, unit } = (type === 'number' && numberFormat) || {};
  const details = [
    decimal === ',' && 'decimal comma',
    decimal === null && 'decimal separator unknown',
    unit,
    dateOrder,
  ];
  return `  ${name}: ${[type, ...details].filter(Boolean).join(', ')}`;
}

function describeDialect(dialect: CsvDialect): string[] {
  const characters = (['delimiter', 'quote', 'escape', 'comment'] as const).map(
    (key) => `${key}: ${formatChar(dialect[key])}`,
  );
  const skippedRows = dialect.skippedRows.map(({ line, reason }) => `  line ${line}: ${reason}`);
  return [
    `encoding: ${dialect.encoding}`,
    ...characters,
    `header: ${dialect.headerLine === null ? 'none' : `line ${dialect.headerLine}`}`,
    'columns:',
    ...dialect.columns.map(describeColumn),
    ...(skippedRows.length > 0 ? ['skipped rows:', ...skippedRows] : []),
  ];
}

export async function runInspect(file: string, flags: Flags): Promise<void> {
  const dialect = await inspectCsv(openInput(file, flags).source);
  const lines = flags.json
    ? JSON.stringify(dialect, null, 2).split('\n')
    : dialect
      ? describeDialect(dialect)
      : ['The file is empty.'];
  return printLines(lines.map(escapeControls));
}
