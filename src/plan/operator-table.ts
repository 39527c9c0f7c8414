import { DISTINCT_VALUES } from '../components/aggregators/distinct.ts';
import { MOMENTS } from '../components/aggregators/moments.ts';
import { ORDER_STATISTICS } from '../components/aggregators/order-statistics.ts';
import { TOTALS } from '../components/aggregators/totals.ts';
import { date } from '../components/groupers/date.ts';
import { category, quantile, range } from '../components/groupers/values.ts';
import { ATTRIBUTES } from './attributes.ts';
import { FILTERS } from './filters.ts';
import { OVERLAYS, SLOT_OVERLAYS } from './overlays.ts';

/** Every operator. Validation, types, `predict`, `manifest` and docs/reference.md all read this. */
export const OPERATORS = {
  filters: FILTERS,
  attributes: ATTRIBUTES,
  groupers: { category, range, date, quantile },
  aggregators: { ...TOTALS, ...ORDER_STATISTICS, ...MOMENTS, ...DISTINCT_VALUES },
  overlays: OVERLAYS,
  compositionOverlays: SLOT_OVERLAYS,
};
