export const loadTide = () => import('../../dist/index.js');

/** The aggregates of the group-by cases, as a request. */
export const BY_PRODUCT = {
  groupBy: ['product'],
  aggregate: {
    n: { op: 'count' },
    sum: { op: 'sum', field: 'price' },
    mean: { op: 'mean', field: 'price' },
    sd: { op: 'stddev', field: 'price' },
  },
};

/** Rows in any order as one answer. */
export function byKeys(rows, ...keys) {
  return Object.fromEntries(rows.map((row) => [keys.map((key) => row[key]).join('|'), { ...row }]));
}

export function pagesOf(rows, size = 1000) {
  return Array.from({ length: Math.ceil(rows.length / size) }, (_, page) =>
    rows.slice(page * size, (page + 1) * size),
  );
}
