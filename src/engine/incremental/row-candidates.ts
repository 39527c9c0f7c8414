import quickselect from 'quickselect';
import { ensureCapacity } from '../../core/typed-arrays.ts';

/** Candidates beyond the limit, so that rows that leave rarely force a new threshold. */
const SPARE_ROW_COUNT = 2048;

const [ABSENT, EXCLUDED, CANDIDATE] = [0, 1, 2];

/**
 * The rows that can be among the first `limit` of an ordering. Each row has a rank, and sorts before those of a higher
 * rank. A row is a candidate unless its rank is above a threshold. One of unknown rank, NaN, always is.
 */
export class RowCandidates {
  /** Every id is below it. */
  idCount = 0;
  #states = new Uint8Array(0);
  #ranks = new Float64Array(0);
  #threshold = -Infinity;
  /** The number of candidates of known rank. */
  #rankedCount = 0;
  /** Above this `rankedCount` the threshold is lowered. It is high enough to amortize the scan of all ids. */
  #maxRankedCount = 0;
  readonly #limit: number;

  constructor(limit: number) {
    this.#limit = limit;
  }

  has(id: number): boolean {
    return this.#states[id] === CANDIDATE;
  }

  /** Adds an absent row, and returns true if it is a candidate. */
  add(id: number, rank: number): boolean {
    if (id >= this.idCount) {
      this.#states = ensureCapacity(this.#states, (this.idCount = id + 1));
      this.#ranks = ensureCapacity(this.#ranks, id + 1);
    }
    this.#ranks[id] = rank;
    if (rank <= this.#threshold) this.#rankedCount++;
    return (this.#states[id] = rank > this.#threshold ? EXCLUDED : CANDIDATE) === CANDIDATE;
  }

  /** Removes a row, and returns true if it was a candidate. */
  delete(id: number): boolean {
    const wasCandidate = this.has(id);
    if (wasCandidate && this.#ranks[id]! <= this.#threshold) this.#rankedCount--;
    this.#states[id] = ABSENT;
    return wasCandidate;
  }

  /** Removes all rows. Those that are added next are excluded until `updateThreshold` has seen them all. */
  clear(): void {
    this.#states.fill(ABSENT);
    this.#threshold = -Infinity;
    this.#rankedCount = 0;
  }

  /** Moves the threshold if there are too few or too many candidates. Returns the rows that became or ceased to be one. */
  updateThreshold(): number[] {
    const isSufficient =
      this.#threshold === Infinity || (this.#threshold > -Infinity && this.#rankedCount >= this.#limit);
    if (isSufficient && this.#rankedCount <= this.#maxRankedCount) return [];
    const [states, ranks, { idCount }] = [this.#states, this.#ranks, this];
    const threshold = (this.#threshold = this.#selectRank(this.#limit + SPARE_ROW_COUNT));
    const changedIds: number[] = [];
    let rankedCount = 0;
    for (let id = 0; id < idCount; id++) {
      if (states[id] === ABSENT) continue;
      const state = ranks[id]! > threshold ? EXCLUDED : CANDIDATE;
      if (state !== states[id]) changedIds.push(id);
      if (ranks[id]! <= threshold) rankedCount++;
      states[id] = state;
    }
    this.#rankedCount = rankedCount;
    this.#maxRankedCount = 2 * rankedCount + SPARE_ROW_COUNT + idCount / 16;
    return changedIds;
  }

  /** Returns the rank at `index` of the ascending known ranks, or Infinity if there are too few. */
  #selectRank(index: number): number {
    const [states, ranks, { idCount }] = [this.#states, this.#ranks, this];
    if (index >= idCount) return Infinity;
    const knownRanks = new Float64Array(idCount);
    let length = 0;
    for (let id = 0; id < idCount; id++)
      if (states[id] !== ABSENT && !Number.isNaN(ranks[id])) knownRanks[length++] = ranks[id]!;
    if (index >= length) return Infinity;
    quickselect(knownRanks as unknown as number[], index, 0, length - 1);
    return knownRanks[index]!;
  }
}
