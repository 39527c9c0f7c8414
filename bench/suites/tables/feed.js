import { randomLcg } from 'd3-random';

export const CUSTOMER_COUNT = 10_000;

/**
 * A seeded feed of orders. A change is `{ order, isNew }`, `{ deletedId }` or `{ customer }`. Half of the changes to
 * orders replace one, a quarter insert one and a quarter delete one. The row count stays within half of `rowCount`.
 */
export function createFeed({ rowCount, groupCount = 50, hasUuids = false, isJoined = false }) {
  const random = randomLcg(0.23);
  const randomInt = (limit) => Math.floor(random() * limit);
  const randomHex = (length) =>
    randomInt(16 ** length)
      .toString(16)
      .padStart(length, '0');
  const groups = Array.from({ length: groupCount }, (_, index) => `group-${index}`);
  let nextId = 0;
  const createId = () =>
    hasUuids
      ? [randomHex(8), randomHex(4), randomHex(4), randomHex(4), randomHex(6) + randomHex(6)].join('-')
      : nextId++;
  const ids = Array.from({ length: rowCount }, createId);
  const createOrder = (id) => ({
    id,
    customerId: randomInt(CUSTOMER_COUNT),
    group: groups[randomInt(groupCount)],
    amount: randomInt(1e8) / 100,
    quantity: 1 + randomInt(9),
  });
  const createCustomer = (id) => ({ id, region: groups[randomInt(groupCount)] });

  function createChange() {
    if (isJoined && random() < 0.05) return { customer: createCustomer(randomInt(CUSTOMER_COUNT)) };
    const [kind, index] = [random(), randomInt(ids.length)];
    if (kind < 0.5) return { order: createOrder(ids[index]), isNew: false };
    if ((kind < 0.75 && ids.length < 1.5 * rowCount) || ids.length < rowCount / 2)
      return { order: createOrder(ids[ids.push(createId()) - 1]), isNew: true };
    const deletedId = ids[index];
    ids[index] = ids.at(-1);
    ids.pop();
    return { deletedId };
  }
  return {
    createOrders: () => ids.map(createOrder),
    createCustomers: () =>
      Array.from({ length: isJoined ? CUSTOMER_COUNT : 0 }, (_, id) => createCustomer(id)),
    createBatch: (length) => Array.from({ length }, createChange),
  };
}
