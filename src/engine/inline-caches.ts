/*
 * V8 makes `record[key]` as fast as `record.price` at a code location that has seen only one key, and several times
 * slower once it has seen two. Generating such locations would violate a strict content security policy, so a few
 * are written out here. A heavily read key keeps its slot for the life of the process; later keys share the default.
 */
const SLOT_COUNT = 16;
const SHARED_SLOT = -1;
/** A key is assigned a slot once one scan has read it this many times. */
const MIN_SLOT_READS = 10_000;

type Fields = Record<string, unknown>;

const slotsByKey = /* @__PURE__ */ new Map<string, number>();

/** Returns the slot for `key`, which the current scan reads `readCount` times in all so far. */
export function getSlot(key: string, readCount: number): number {
  if (readCount >= MIN_SLOT_READS && slotsByKey.size < SLOT_COUNT)
    slotsByKey.getOrInsert(key, slotsByKey.size);
  return slotsByKey.get(key) ?? SHARED_SLOT;
}

/** V8 interns a string that has been a property key, and then compares it by address. */
export const internKey = (name: string): string => Object.keys({ [name]: 0 })[0]!;

// prettier-ignore
export function loadValue(slot: number, record: Fields, key: string): unknown {
  switch (slot) {
    case 0: return record[key];
    case 1: return record[key];
    case 2: return record[key];
    case 3: return record[key];
    case 4: return record[key];
    case 5: return record[key];
    case 6: return record[key];
    case 7: return record[key];
    case 8: return record[key];
    case 9: return record[key];
    case 10: return record[key];
    case 11: return record[key];
    case 12: return record[key];
    case 13: return record[key];
    case 14: return record[key];
    case 15: return record[key];
    default: return record[key];
  }
}

/** Returns NaN for a value that is not a number. `loadValue` would box each number, since it returns any type. */
// prettier-ignore
export function loadNumber(slot: number, record: Fields, key: string): number {
  let value: unknown;
  switch (slot) {
    case 0: if (typeof (value = record[key]) === 'number') return +value; break;
    case 1: if (typeof (value = record[key]) === 'number') return +value; break;
    case 2: if (typeof (value = record[key]) === 'number') return +value; break;
    case 3: if (typeof (value = record[key]) === 'number') return +value; break;
    case 4: if (typeof (value = record[key]) === 'number') return +value; break;
    case 5: if (typeof (value = record[key]) === 'number') return +value; break;
    case 6: if (typeof (value = record[key]) === 'number') return +value; break;
    case 7: if (typeof (value = record[key]) === 'number') return +value; break;
    case 8: if (typeof (value = record[key]) === 'number') return +value; break;
    case 9: if (typeof (value = record[key]) === 'number') return +value; break;
    case 10: if (typeof (value = record[key]) === 'number') return +value; break;
    case 11: if (typeof (value = record[key]) === 'number') return +value; break;
    case 12: if (typeof (value = record[key]) === 'number') return +value; break;
    case 13: if (typeof (value = record[key]) === 'number') return +value; break;
    case 14: if (typeof (value = record[key]) === 'number') return +value; break;
    case 15: if (typeof (value = record[key]) === 'number') return +value; break;
    default: if (typeof (value = record[key]) === 'number') return +value;
  }
  return NaN;
}
