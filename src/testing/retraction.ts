import { BatchContext } from '../components/batch-context.ts';
import { createBatchView } from '../components/batch-view.ts';
import { createRetractableAccumulator } from '../components/retraction/index.ts';
import { createPage } from '../core/page.ts';
import { Transposer } from '../engine/transposer.ts';
import type { Plan } from '../plan/plan.ts';
import type { Row } from '../plan/request-types.ts';

/**
 * Adds `rows` to the one accumulator of `plan`, and retracts those that are not in `remainingRows`, as a table does.
 * A row's field `group` is its group id. Returns the value of each group that has rows left.
 */
export function aggregateWithRetraction(
  plan: Plan,
  rows: readonly Row[],
  remainingRows: readonly Row[],
): unknown[] {
  const { definition, params } = plan.aggregates[0]!;
  const staleGroupIds = new Set<unknown>();
  const accumulator = createRetractableAccumulator(definition.accumulator, params, (id) =>
    staleGroupIds.add(id),
  );
  const [context, transposer] = [new BatchContext(plan.timeZone), new Transposer([...plan.fields.keys()])];
  const getGroupIds = (some: readonly Row[]): Int32Array =>
    Int32Array.from(some, ({ group }) => group as number);
  const apply = (method: 'update' | 'retract', some: readonly Row[]): void =>
    accumulator[method](
      createBatchView(context, transposer.createBatch(createPage(-1, some))),
      getGroupIds(some),
    );

  accumulator.resize(Math.max(0, ...getGroupIds(rows)) + 1);
  apply('update', rows);
  apply(
    'retract',
    rows.filter((row) => !remainingRows.includes(row)),
  );
  for (const groupId of staleGroupIds) accumulator.resetGroup(groupId as number);
  apply(
    'update',
    remainingRows.filter(({ group }) => staleGroupIds.has(group)),
  );
  return Array.from(new Set(getGroupIds(remainingRows).sort()), (id) =>
    definition.getValue(accumulator, id, params),
  );
}
