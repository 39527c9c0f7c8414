import type { Observable } from 'rxjs';
import { TideError } from '../core/errors.ts';
import { FieldReader } from '../core/field-access.ts';
import type { Page } from '../core/page.ts';
import type { Row } from '../plan/request-types.ts';
import { createRowSource } from '../sources/node/read-rows.ts';
import { createTable } from '../tables/create-table.ts';
import type { Table } from '../tables/table.ts';
import { getLimits, type Flags } from './flags.ts';
import { readFirstPage } from './input.ts';

/** Returns the fields of `on` if the first row of `rows` has them all, and otherwise `id`. */
async function detectJoinKey(rows: Observable<Page<Row>>, on: readonly string[]): Promise<readonly string[]> {
  const [row] = (await readFirstPage(rows)).values;
  const key = [on, ['id']].find((fields) =>
    fields.every((field) => !row || new FieldReader(field).read(row) !== undefined),
  );
  if (key) return key;
  const message = `The --join file has neither ${on.join(', ')} nor id. Set --join-key to one of: ${Object.keys(row!).slice(0, 20).join(', ')}.`;
  throw new TideError('INVALID_OPTION', message);
}

/** Loads `source` into a table by `--key`, and joins it to the `--join` file, whose layout is detected on its own. */
export async function openTable(source: Observable<Page<Row>>, flags: Flags): Promise<Table> {
  const { key, join, on, as, joinKey } = flags;
  const limits = getLimits(flags);
  const table = createTable<Row>(source, { key, limits });
  if ((join ?? on ?? as ?? joinKey) === undefined) return table;
  if (join === undefined || !on || as === undefined)
    throw new TideError(
      'INVALID_OPTION',
      'A join needs all of --join, --on and --as, such as: --join customers.csv --on customerId --as customer',
    );
  const rows = createRowSource(join);
  const other = createTable<Row>(rows, { key: joinKey ?? (await detectJoinKey(rows, on)), limits });
  return table.joinTable(other, { on, as });
}
