/** With fewer records since the last gap, a record far ahead cannot be told from the next one of a sparse series. */
const MIN_NEIGHBOR_COUNT = 10;
/** A smaller jump is ordinary jitter, however short the window is. */
const MIN_GAP_MS = 1000;

/**
 * The greatest event time, without outliers. A time that is more than a window ahead is only a candidate, until the
 * next record is that far ahead too or the series catches up with it.
 */
export class Watermark {
  /** The greatest time that is no outlier. Panes are evicted by it. */
  confirmedTime = -Infinity;
  /** The greatest candidate of a sparse series, which the window shows until the series proves dense. */
  #candidateTime = -Infinity;
  /** The time of the last record if it was far ahead, and otherwise NaN. */
  #previousAheadTime = NaN;
  #neighborCount = 0;
  /** A time that is further ahead than this may be an outlier. */
  readonly maxGap: number;

  constructor(windowSize: number) {
    this.maxGap = Math.max(windowSize, MIN_GAP_MS);
  }

  /** The time at which the window ends. */
  get time(): number {
    return Math.max(this.confirmedTime, this.#candidateTime);
  }

  get hasCandidate(): boolean {
    return this.#candidateTime > -Infinity;
  }

  /** Returns the time against which a record is certainly late. A candidate counts only for its own neighbors. */
  getReferenceTime(time: number): number {
    return this.hasCandidate && time >= this.#candidateTime - this.maxGap ? this.time : this.confirmedTime;
  }

  /** @param isPlausible The clock accounts for `time`, however far ahead of the other records it is. */
  observe(time: number, isPlausible: boolean): void {
    const isJump = time > this.confirmedTime + this.maxGap && !isPlausible;
    if (isJump) {
      if (!Number.isNaN(this.#previousAheadTime)) {
        this.confirmedTime = Math.min(this.#previousAheadTime, time);
        this.#neighborCount = 1;
      }
      this.#candidateTime = Math.max(this.#candidateTime, time, this.#previousAheadTime || -Infinity);
    }
    const isAhead = isJump && time > this.confirmedTime + this.maxGap;
    this.#previousAheadTime = isAhead ? time : NaN;
    if (!isAhead) {
      if (time > this.confirmedTime) this.confirmedTime = time;
      this.#neighborCount++;
    }
    if (this.hasCandidate) this.#resolveCandidate();
  }

  #resolveCandidate(): void {
    if (this.#candidateTime <= this.confirmedTime + this.maxGap) this.confirmedTime = this.time;
    else if (this.#neighborCount < MIN_NEIGHBOR_COUNT) return;
    this.#candidateTime = -Infinity;
  }

  merge(source: Watermark): void {
    const [earlier, later] = this.confirmedTime < source.confirmedTime ? [this, source] : [source, this];
    const isOneSeries = later.confirmedTime - earlier.confirmedTime <= this.maxGap;
    this.#neighborCount = later.#neighborCount + (isOneSeries ? earlier.#neighborCount : 0);
    this.confirmedTime = later.confirmedTime;
    this.#candidateTime = Math.max(this.#candidateTime, source.#candidateTime);
    this.#resolveCandidate();
  }

  /** Returns everything but `confirmedTime`, in a stored order. */
  serialize(): number[] {
    return [this.#candidateTime, this.#previousAheadTime, Math.min(this.#neighborCount, MIN_NEIGHBOR_COUNT)];
  }

  deserialize(confirmedTime: number, saved: Iterable<number>): void {
    this.confirmedTime = confirmedTime;
    [this.#candidateTime = -Infinity, this.#previousAheadTime = NaN, this.#neighborCount = 0] = saved;
  }
}
