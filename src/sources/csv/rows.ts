import { getCell, type Column } from '../../core/columns.ts';
import { setField } from '../../core/field-access.ts';

export type Row = Record<string, unknown>;

/** V8 stores a parsed object with more keys in dictionary mode, and copying that is slower than building it. */
const MAX_TEMPLATE_KEYS = 127;
/** For fewer rows, creating the template costs more than it saves. */
const MIN_TEMPLATE_ROWS = 16;

function buildRow(names: readonly string[], columns: readonly Column[], index: number): Row {
  const row: Row = {};
  for (let columnIndex = 0; columnIndex < names.length; columnIndex++)
    setField(row, names[columnIndex]!, getCell(columns[columnIndex]!, index));
  return row;
}

/** Returns a function that builds row objects from the columns of a batch. */
export function createRowBuilder(
  names: readonly string[],
): (columns: readonly Column[], count: number) => Row[] {
  let template: Row | undefined;
  return (columns, count) => {
    const rows = new Array<Row>(count);
    if (names.length > MAX_TEMPLATE_KEYS || (!template && count < MIN_TEMPLATE_ROWS)) {
      for (let index = 0; index < count; index++) rows[index] = buildRow(names, columns, index);
      return rows;
    }
    // A copy of a parsed object is allocated at its final size, and owns even a key such as __proto__.
    template ??= JSON.parse(`{${names.map((name) => `${JSON.stringify(name)}:null`).join()}}`) as Row;
    for (let index = 0; index < count; index++) rows[index] = { ...template };
    for (let columnIndex = 0; columnIndex < names.length; columnIndex++) {
      const [name, column] = [names[columnIndex]!, columns[columnIndex]!];
      for (let index = 0; index < count; index++) rows[index]![name] = getCell(column, index);
    }
    return rows;
  };
}
