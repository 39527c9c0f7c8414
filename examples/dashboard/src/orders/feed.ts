// Generates the customers and the order events. A real application reads them from its API and a WebSocket.
import { randomLcg } from 'd3-random';

export const DAY_MS = 86_400_000;
export const REGIONS = ['North America', 'Europe', 'Asia', 'Oceania', 'South America'] as const;
export const CATEGORIES = ['Boards', 'Wetsuits', 'Sails', 'Paddles', 'Apparel'] as const;
export const STATUSES = ['Placed', 'Paid', 'Shipped', 'Delivered', 'Returned'] as const;
/** Every amount is less than this, in cents. */
export const AMOUNT_LIMIT = 120_000;

export interface Customer {
  readonly id: number;
  readonly name: string;
  readonly region: string;
}

export interface Order {
  readonly id: number;
  readonly customerId: number;
  /** In epoch milliseconds. */
  readonly placedAt: number;
  readonly category: string;
  readonly status: string;
  /** In cents. */
  readonly amount: number;
}

export type OrderEvent =
  | { readonly type: 'created'; readonly order: Order }
  | { readonly type: 'edited'; readonly fields: Pick<Order, 'id'> & Partial<Order> }
  | { readonly type: 'cancelled'; readonly id: number };

const START_TIME = Date.UTC(2026, 2, 2);
/** The duration of the history at an order rate of 1. */
const MEAN_HISTORY_DAYS = 115.4;
/** The approximate last day of the history, in epoch milliseconds. */
export const HISTORY_END_DAY = START_TIME + Math.floor(MEAN_HISTORY_DAYS) * DAY_MS;
/** The probability of each category in each region, in tenths. */
const CATEGORY_WEIGHTS = [
  [3, 2, 1, 2, 2],
  [1, 4, 3, 1, 1],
  [2, 1, 1, 2, 4],
  [5, 2, 1, 1, 1],
  [3, 1, 1, 1, 4],
];
/** The minimum and the maximum amount of each category, as fractions of `AMOUNT_LIMIT`. */
const AMOUNT_RANGES = [
  [0.25, 1],
  [0.08, 0.5],
  [0.2, 0.8],
  [0.04, 0.35],
  [0.01, 0.2],
] as const;
/** An order reaches each stage when this fraction of the history's orders has been placed after it. */
const STAGE_AGES = [0, 0.04, 0.11, 0.26];

const PREFIXES = 'Amber Arctic Azure Cedar Coral Drift Granite Indigo Kelp Monsoon Pacific Tidal'.split(' ');
const LANDFORMS = 'Bay Cape Cove Dune Fjord Harbor Inlet Lagoon Point Reef'.split(' ');
const SUFFIXES = 'Boardworks Charters Marine Outfitters Rentals Sailing Sports Supply Surf Trading'.split(
  ' ',
);
const CUSTOMER_COUNT = PREFIXES.length * LANDFORMS.length * SUFFIXES.length;

const getRegionIndex = (customerId: number): number => [0, 1, 2, 0, 3, 1, 0, 4, 2, 1, 0][customerId % 11]!;

export const CUSTOMERS: readonly Customer[] = Array.from({ length: CUSTOMER_COUNT }, (_, id) => {
  // 371 is coprime to CUSTOMER_COUNT, so the names are distinct.
  const index = (id * 371 + 457) % CUSTOMER_COUNT;
  const words = [
    PREFIXES[Math.floor(index / 100)],
    LANDFORMS[Math.floor(index / 10) % 10],
    SUFFIXES[index % 10],
  ];
  return { id, name: words.join(' '), region: REGIONS[getRegionIndex(id)]! };
});

/** Returns the relative order rate `day` days after `START_TIME`: a season, weekends and a recurring sale. */
function getOrderRate(day: number): number {
  const season = 1 - 0.3 * Math.cos(day / 34) + 0.06 * Math.sin(day / 3.1);
  const weekend = Math.floor(day) % 7 >= 5 ? 0.8 : 1;
  const sale = 1 + 0.7 * Math.exp(-(((day % 90) - 66) ** 2) / 6);
  return season * weekend * sale;
}

/** At the last stage, one order in thirteen is returned instead of delivered. */
function getStatus(id: number, stage: number): string {
  return STATUSES[stage === STAGE_AGES.length - 1 && id % 13 === 0 ? stage + 1 : stage]!;
}

/** A deterministic feed: the same `orderCount` yields the same events. */
export class OrderFeed {
  readonly #orderCount: number;
  readonly #random = randomLcg(0.19);
  /** The cancelled orders that later events could otherwise refer to. */
  readonly #cancelledIds = new Set<number>();
  #lastId = 0;
  #day = 0;

  /** @param orderCount The number of orders in the history. */
  constructor(orderCount: number) {
    this.#orderCount = orderCount;
  }

  /** Yields the existing orders, oldest first. Read it to its end before calling `createTick`. */
  *readHistory(): Generator<OrderEvent> {
    for (let age = this.#orderCount - 1; age >= 0; age--) {
      const stage = STAGE_AGES.findLastIndex((_, index) => age >= this.#getStageAge(index));
      yield { type: 'created', order: this.#createOrder(stage) };
    }
  }

  /** Returns the next live events. Their number is proportional to `orderCount`. */
  createTick(): OrderEvent[] {
    const events: OrderEvent[] = [];
    for (let count = 0; count < this.#orderCount / 40_000; count++) {
      events.push({ type: 'created', order: this.#createOrder(0) });
      for (let stage = 1; stage < STAGE_AGES.length; stage++) {
        const id = this.#lastId - this.#getStageAge(stage);
        if (!this.#cancelledIds.has(id))
          events.push({ type: 'edited', fields: { id, status: getStatus(id, stage) } });
      }
      const undeliveredCount = this.#getStageAge(STAGE_AGES.length - 1);
      this.#cancelledIds.delete(this.#lastId - undeliveredCount);
      const id = this.#lastId - Math.floor(this.#random() * undeliveredCount);
      if (this.#cancelledIds.has(id)) continue;
      const roll = this.#random();
      if (roll < 0.3)
        events.push({ type: 'edited', fields: { id, ...this.#createItem(id % REGIONS.length) } });
      else if (roll < 0.4) {
        this.#cancelledIds.add(id);
        events.push({ type: 'cancelled', id });
      }
    }
    return events;
  }

  #getStageAge(stage: number): number {
    return Math.round(STAGE_AGES[stage]! * this.#orderCount);
  }

  #createOrder(stage: number): Order {
    this.#day += (2 * this.#random() * MEAN_HISTORY_DAYS) / this.#orderCount / getOrderRate(this.#day);
    const customerId = Math.floor(CUSTOMER_COUNT * this.#random() ** 1.6);
    const placedAt = START_TIME + Math.floor(this.#day * DAY_MS);
    const { category, amount } = this.#createItem(getRegionIndex(customerId));
    const id = ++this.#lastId;
    return { id, customerId, placedAt, category, status: getStatus(id, stage), amount };
  }

  #createItem(regionIndex: number): Pick<Order, 'category' | 'amount'> {
    let remainder = this.#random() * 10;
    const index = CATEGORY_WEIGHTS[regionIndex]!.findIndex((weight) => (remainder -= weight) < 0);
    const [min, max] = AMOUNT_RANGES[index]!;
    const fraction = ((this.#random() + this.#random()) / 2) ** 1.3;
    return {
      category: CATEGORIES[index]!,
      amount: Math.floor(AMOUNT_LIMIT * (min + (max - min) * fraction)),
    };
  }
}
