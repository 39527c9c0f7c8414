import * as v from 'valibot';
import { EPOCHS } from '../components/epoch.ts';
import { between, namedEntries, positive, integer } from '../core/schema.ts';

/* The top-level structure of a request. The entries of its lists and records are validated by the operator table. */

const list = v.optional(v.array(v.unknown()));
const record = v.optional(namedEntries());

export const REQUEST_ENTRIES = {
  window: record,
  where: v.optional(v.string()),
  filters: list,
  attributes: record,
  groupBy: list,
  aggregate: record,
  overlays: record,
  sort: list,
  offset: v.optional(integer(0), 0),
  limit: v.optional(integer(0), 0),
  return: record,
  timeZone: v.optional(v.string(), 'UTC'),
  onInvalid: v.optional(v.picklist(['fail', 'skip']), 'fail'),
};

export const SORT_ENTRIES = { field: v.string(), desc: v.optional(v.boolean(), false) };

export const RETURN_ENTRIES = {
  columns: v.optional(v.array(v.string())),
  precision: v.optional(integer(1, 17)),
  components: v.optional(v.boolean(), true),
};

export const WINDOW_ENTRIES = {
  field: v.string(),
  size: positive(),
  step: positive(),
  lateness: v.optional(between(0, Number.MAX_VALUE)),
  maxSkew: v.optional(between(0, Number.MAX_VALUE)),
  epoch: v.optional(v.picklist(EPOCHS)),
  anchor: v.optional(v.picklist(['event', 'clock']), 'event'),
};

/** The maximum number of entries in a stage of a request, and of requests or fields in one scan. */
export const MAX_ENTRIES = 1000;
export const MAX_WINDOW_STEPS = 100_000;
