import type { Scalar } from '../../core/schema.ts';
import type { BatchView } from '../batch-view.ts';
import { createKeyMapper } from '../coercion.ts';
import { getCanonicalKey } from '../keys.ts';
import { assertState, readNumbers } from '../saved-state.ts';
import { ObjectAccumulator } from './object-accumulator.ts';

/** 2^14 registers give a standard error of 0.8%. */
const INDEX_BITS = 14;
const REGISTER_COUNT = 1 << INDEX_BITS;
const RANK_BITS = 32 - INDEX_BITS;
/** Up to this many hashes are stored in a Set, so that a small group is exact and uses little memory. */
const MAX_SPARSE_SIZE = 512;
const SPARSE_HASH_BYTES = 32;
/** A register is saved as one letter, from `a` for rank 0. */
const LETTER_A = 97;
const doubleView = new DataView(new ArrayBuffer(8));

/** The finalizer of MurmurHash3: each input bit affects every output bit. */
function mixBits(bits: number): number {
  let hash = Math.imul(bits ^ (bits >>> 16), 0x85ebca6b);
  hash = Math.imul(hash ^ (hash >>> 13), 0xc2b2ae35);
  return hash ^ (hash >>> 16);
}

function hashNumber(value: number): number {
  doubleView.setFloat64(0, value + 0);
  return mixBits(mixBits(doubleView.getInt32(0) ^ 0x51ed270b) + doubleView.getInt32(4));
}

function hashKey(key: Scalar): number | null {
  const canonicalKey = getCanonicalKey(key);
  if (typeof canonicalKey === 'number') return hashNumber(canonicalKey);
  if (canonicalKey === null) return null;
  const characters = String(canonicalKey);
  let hash = typeof canonicalKey === 'string' ? 0x811c9dc5 : 1;
  for (let index = 0; index < characters.length; index++) {
    hash = Math.imul(hash ^ characters.charCodeAt(index), 0x5bd1e995);
    hash ^= hash >>> 15;
  }
  return mixBits(hash);
}

function updateRegister(registers: Uint8Array, hash: number): void {
  const rank = Math.min(Math.clz32(hash << INDEX_BITS), RANK_BITS) + 1;
  if (rank > registers[hash >>> RANK_BITS]!) registers[hash >>> RANK_BITS] = rank;
}

/** Ertl's estimator, which needs no bias table: empty registers enter through a short series. */
function estimateCardinality(registers: Uint8Array): number {
  const countsByRank = new Int32Array(RANK_BITS + 2);
  for (const rank of registers) countsByRank[rank]!++;
  let term = countsByRank[0]! / REGISTER_COUNT;
  let series = term;
  for (let weight = 1; term > 1e-20 && term < 1; weight *= 2) series += (term *= term) * weight;
  const harmonicSum = countsByRank.reduce(
    (sum, count, rank) => (rank > 0 ? sum + count / 2 ** rank : sum),
    0,
  );
  return Math.round(REGISTER_COUNT ** 2 / (2 * Math.LN2) / (REGISTER_COUNT * series + harmonicSum));
}

/** Sparse (the hashes) or dense (the registers). */
type Sketch = Set<number> | Uint8Array;

/** A distinct count in at most 16 kB per group. */
export class HyperLogLog extends ObjectAccumulator<Sketch> {
  static readonly id = 'registers';
  static readonly retraction = 'recompute';
  readonly #hashCells = createKeyMapper(this.field, hashKey);
  #denseCount = 0;
  #sparseHashCount = 0;

  override get bufferedValueCount(): number {
    return (this.#denseCount * REGISTER_COUNT) / 8;
  }

  update(batch: BatchView, groupIds: Int32Array): void {
    const { state, states } = this;
    const column = batch.getColumn(this.field);
    const numbers = column.type === 'float64' ? column.values : undefined;
    const hashes = numbers ? undefined : this.#hashCells(batch, column);
    for (let row = 0; row < batch.rowCount; row++) {
      if (numbers ? Number.isNaN(numbers[row]) : hashes![row] === null) continue;
      const groupId = groupIds[row]!;
      state[groupId]!++;
      states[groupId] = this.#addHash(states[groupId]!, numbers ? hashNumber(numbers[row]!) : hashes![row]!);
    }
  }

  #addHash(sketch: Sketch, hash: number): Sketch {
    if (sketch instanceof Set) {
      const { size } = sketch;
      this.#sparseHashCount += sketch.add(hash).size - size;
      return sketch.size > MAX_SPARSE_SIZE ? this.#toDense(sketch) : sketch;
    }
    updateRegister(sketch, hash);
    return sketch;
  }

  #toDense(hashes: Set<number>): Uint8Array {
    const registers = new Uint8Array(REGISTER_COUNT);
    for (const hash of hashes) updateRegister(registers, hash);
    this.#sparseHashCount -= hashes.size;
    this.#denseCount++;
    return registers;
  }

  override resetGroup(groupId: number): void {
    const sketch = this.states[groupId]!;
    if (sketch instanceof Set) this.#sparseHashCount -= sketch.size;
    else this.#denseCount--;
    super.resetGroup(groupId);
  }

  protected createState(): Sketch {
    return new Set();
  }

  protected mergeStates(target: Sketch, source: Sketch): Sketch {
    if (source instanceof Set)
      return source.values().reduce((sketch, hash) => this.#addHash(sketch, hash), target);
    const registers = target instanceof Set ? this.#toDense(target) : target;
    for (let index = 0; index < REGISTER_COUNT; index++)
      if (source[index]! > registers[index]!) registers[index] = source[index]!;
    return registers;
  }

  protected serializeState(sketch: Sketch): unknown {
    return sketch instanceof Set
      ? [...sketch]
      : new TextDecoder().decode(sketch.map((rank) => rank + LETTER_A));
  }

  protected deserializeState(saved: unknown): Sketch {
    if (typeof saved !== 'string') return this.mergeStates(new Set(), new Set(readNumbers(saved)));
    const isValid = saved.length === REGISTER_COUNT && !/[^a-t]/.test(saved);
    assertState(isValid, `${REGISTER_COUNT} letters from a to t`, saved);
    this.#denseCount++;
    return new TextEncoder().encode(saved).map((letter) => letter - LETTER_A);
  }

  getDistinctCount(groupId: number): number {
    const sketch = this.states[groupId]!;
    return sketch instanceof Set ? sketch.size : estimateCardinality(sketch);
  }

  override getByteLength(): number {
    const sketchBytes = this.#denseCount * REGISTER_COUNT + this.#sparseHashCount * SPARSE_HASH_BYTES;
    return super.getByteLength() + sketchBytes;
  }
}
