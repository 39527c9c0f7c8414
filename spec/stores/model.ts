// A reference model of a stream, independent of the state machine: arrays and loops, one record at a time.

const getByteSize = (records) =>
  records.reduce((sum, { body }) => sum + Buffer.byteLength(JSON.stringify(body)), 0);

function throwError(code: string): never {
  throw Object.assign(new Error(code), { code });
}

export class Model {
  stream: any;

  /** Returns a command's result, or throws. A rejected command changes nothing. */
  run(command, now: number) {
    this.applyExpiry(now);
    const before = structuredClone(this.stream);
    try {
      return this[command.type](command, now);
    } catch (error) {
      this.stream = before;
      throw error;
    } finally {
      this.applyExpiry(now);
    }
  }

  private applyExpiry(now: number) {
    const { stream } = this;
    if (!stream) return;
    for (const table of [stream.pins, stream.stages]) {
      for (const [key, { expiresAt }] of table) if (expiresAt <= now) table.delete(key);
    }
    if (stream.pins.size === 0 && stream.settings.expiresAt <= now) this.stream = undefined;
    const isOld = (record) => record && now - record.time > stream.settings.retention;
    while (stream.floor < this.getLowestPin(stream) && isOld(stream.log[stream.floor])) stream.floor++;
  }

  private getLowestPin(stream) {
    return Math.min(...[...stream.pins.values()].map(({ offset }) => offset));
  }

  private getOrCreateStream() {
    const tables = { pins: new Map(), stages: new Map(), producers: new Map() };
    return (this.stream ??= { log: [], floor: 0, closed: false, settings: {}, ...tables });
  }

  private requireStream() {
    return this.stream ?? throwError('STREAM_NOT_FOUND');
  }

  private checkQuota(records) {
    const { log, floor, settings } = this.stream;
    const kept = [...log.slice(floor), ...records];
    if (records.length > 0 && (kept.length > settings.maxRecords || getByteSize(kept) > settings.maxBytes))
      throwError('STREAM_FULL');
  }

  private push(records, time: number) {
    const { log } = this.stream;
    this.checkQuota(records);
    const firstOffset = log.length;
    for (const record of records) log.push({ offset: log.length, time, ...record });
    return { firstOffset, lastOffset: log.length - 1 };
  }

  private toRecords({ bodies, kind = 'data' }, extra = {}) {
    return bodies.map((text) => ({ body: JSON.parse(text), kind, ...extra }));
  }

  create({ settings }) {
    const stream = this.getOrCreateStream();
    if (stream.created && JSON.stringify(stream.settings) !== JSON.stringify(settings))
      throwError('SETTINGS_CONFLICT');
    Object.assign(stream, { settings, created: true });
  }

  append(command, now: number) {
    const stream = this.getOrCreateStream();
    const { producer, expectedOffset, bodies, kind, close } = command;
    const { id, attempt, sequence } = producer ?? {};
    const known = stream.producers.get(id);
    const content = JSON.stringify([kind ?? 'data', bodies]);
    if (attempt < known?.attempt) throwError('PRODUCER_FENCED');
    const last = known?.attempt === attempt ? known : undefined;
    if (last && last.sequence === sequence && last.content === content) return last.offsets;
    if (stream.closed && close && !producer && bodies.length === 0) return undefined;
    if (stream.closed) throwError('STREAM_CLOSED');
    if (last?.finished) throwError('PRODUCER_FINISHED');
    if (producer && sequence !== (last?.sequence ?? -1) + 1) throwError('SEQUENCE_CONFLICT');
    if (expectedOffset !== undefined && expectedOffset !== stream.log.length) throwError('OFFSET_CONFLICT');
    const offsets = this.push(
      this.toRecords(command, producer && { producerId: id, attempt, sequence }),
      now,
    );
    if (producer) stream.producers.set(id, { attempt, sequence, finished: false, content, offsets });
    stream.closed = close === true;
    return offsets;
  }

  finish({ id, attempt }) {
    const { producers } = this.getOrCreateStream();
    const known = producers.get(id);
    if (attempt < known?.attempt) throwError('PRODUCER_FENCED');
    producers.set(id, {
      ...(known?.attempt === attempt ? known : { attempt, sequence: -1 }),
      finished: true,
    });
  }

  truncate({ before }) {
    const stream = this.requireStream();
    if (before > stream.log.length) throwError('RANGE_UNAVAILABLE');
    if (before > this.getLowestPin(stream)) throwError('STREAM_PINNED');
    stream.floor = Math.max(stream.floor, before);
  }

  delete({ force }) {
    if (this.stream?.pins.size > 0 && !force) throwError('STREAM_PINNED');
    this.stream = undefined;
  }

  pin({ consumer, offset, lease }, now: number) {
    const stream = this.getOrCreateStream();
    if (offset < stream.floor || offset > stream.log.length) throwError('RANGE_UNAVAILABLE');
    stream.pins.set(consumer, { offset, expiresAt: lease && now + lease });
  }

  unpin({ consumer }) {
    this.stream?.pins.delete(consumer);
  }

  stage(command, now: number) {
    const { stages, closed } = this.getOrCreateStream();
    const { key, lease } = command;
    if (stages.get(key)?.offsets) return;
    if (closed) throwError('STREAM_CLOSED');
    this.checkQuota(this.toRecords(command));
    stages.set(key, { records: this.toRecords(command), lease, expiresAt: now + lease });
  }

  publish({ key }, now: number) {
    const staged = this.stream?.stages.get(key) ?? throwError('STAGE_NOT_FOUND');
    if (staged.offsets) return staged.offsets;
    if (this.stream.closed) throwError('STREAM_CLOSED');
    staged.expiresAt = now + staged.lease;
    return (staged.offsets = this.push(staged.records, now));
  }

  discard({ key }) {
    if (!this.stream?.stages.get(key)?.offsets) this.stream?.stages.delete(key);
  }

  describe() {
    const { log, floor, closed, pins, producers } = this.requireStream();
    const sortByKey = (table: Map<string, any>) =>
      [...table].sort(([left], [right]) => left.localeCompare(right));
    return {
      floor,
      head: log.length,
      closed,
      bytes: getByteSize(log.slice(floor)),
      pins: sortByKey(pins).map(([consumer, { offset }]) => ({ consumer, offset })),
      producers: sortByKey(producers).map(([id, { attempt, sequence, finished }]) => ({
        id,
        attempt,
        sequence,
        finished,
      })),
    };
  }

  take({ after, since }) {
    const { log = [], floor = 0, closed = false } = this.stream ?? {};
    const start = after === undefined ? floor : after + 1;
    if (start < floor || start > log.length) throwError('RANGE_UNAVAILABLE');
    const records = log.slice(start).filter(({ time }) => time >= (since ?? 0));
    return { records, lastOffset: log.length - 1, stop: closed ? 'Done' : 'Idle' };
  }
}
