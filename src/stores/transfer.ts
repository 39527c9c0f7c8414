import { checkJson } from '../core/canonical.ts';
import { getErrorMessage, TideError } from '../core/errors.ts';
import { deriveResults } from '../core/source.ts';
import { iterate } from '../operators/iterate.ts';
import { splitJsonArray } from '../sources/json/elements.ts';
import { SEPARATOR } from './batch.ts';
import type { ImportCommand, ImportedBatch, StreamSnapshot } from './driver.ts';
import { createId } from './names.ts';
import type { ValidatingDriver } from './validating-driver.ts';

// An export is NDJSON. Each stream has a header line, one line for each batch, and a footer line. A batch is an
// array of its metadata and its bodies, which keep their stored text.

const FORMAT = 'rx-tide-stream';
const VERSION = 1;
/** An export's pin is renewed as it proceeds, and expires soon after a crash. */
const PIN_LEASE_MS = 60_000;
/** The size of the lines in one import command. As UTF-8 it stays below nginx's default body limit. */
const MAX_COMMAND_LENGTH = 256 * 1024;

interface Header {
  readonly format: string;
  readonly version: number;
  readonly name: string;
  readonly id: string;
  readonly floor: number;
}

interface Footer {
  readonly head: number;
  readonly snapshot: StreamSnapshot;
}

export interface ImportSummary {
  readonly name: string;
  readonly floor: number;
  readonly head: number;
}

/** Yields the lines of an export of the stream as it is at the start, while writers continue. */
export async function* exportStream(driver: ValidatingDriver, name: string): AsyncGenerator<string[]> {
  const { settings } = await driver.run(name, { type: 'describe' });
  const consumer = `export:${createId()}`;
  const movePin = (offset?: number): Promise<unknown> =>
    driver.run(name, { type: 'pin', consumer, offset, lease: PIN_LEASE_MS });
  // Retention would overtake the read. Without admin access it may, and the export then fails.
  const isPinned =
    settings.retention !== undefined &&
    (await movePin().then(
      () => true,
      (error: TideError) => error.code !== 'FORBIDDEN' && Promise.reject(error),
    ));
  try {
    const { id, floor, head, snapshot } = await driver.run(name, { type: 'describe', snapshot: true });
    yield [JSON.stringify({ format: FORMAT, version: VERSION, name, id, floor } satisfies Header)];
    const range = { id, after: floor - 1, through: head - 1 };
    for await (const { batches, lastOffset } of iterate(
      deriveResults({ pausable: true }, (paused) => driver.read(name, range, paused)),
    )) {
      yield batches.map(
        ({ time, kind, producer, text }) =>
          `[${JSON.stringify({ time, kind, producer })},${text.replaceAll(SEPARATOR, ',')}]`,
      );
      if (isPinned) await movePin(lastOffset + 1);
    }
    const pins = snapshot!.pins.filter((pin) => pin.consumer !== consumer);
    yield [JSON.stringify({ head, snapshot: { ...snapshot!, pins } } satisfies Footer)];
  } finally {
    if (isPinned) await driver.run(name, { type: 'unpin', consumer });
  }
}

function createFormatError(problem: string): TideError {
  return new TideError('STORE_FORMAT', `${problem} Pass the complete output of rx-tide stream export.`);
}

/** The import of one stream. It buffers batches, and sends them as one command for each `MAX_COMMAND_LENGTH`. */
class StreamImport {
  readonly name: string;
  private readonly driver: ValidatingDriver;
  private readonly importId = createId();
  private readonly floor: number;
  private head: number;
  private start: ImportCommand['start'];
  private bodies: string[] = [];
  private batches: ImportedBatch[] = [];
  private bufferedLength = 0;

  constructor(driver: ValidatingDriver, header: Header, name = header?.name) {
    if (header?.format !== FORMAT) throw createFormatError('Expected the header of a stream.');
    if (header.version !== VERSION) {
      const message = `The export has version ${header.version}, and this rx-tide reads version ${VERSION}. Upgrade rx-tide.`;
      throw new TideError('STORE_FORMAT', message, { format: header.version, supported: VERSION });
    }
    this.driver = driver;
    this.name = name;
    this.floor = this.head = header.floor;
    // An id identifies one stream, so a copy under another name gets a new one.
    this.start = { id: name === header.name ? header.id : createId(), floor: header.floor };
  }

  async addBatch(metadata: Omit<ImportedBatch, 'count'>, line: string): Promise<void> {
    if (this.bufferedLength + line.length > MAX_COMMAND_LENGTH) await this.sendCommand();
    const bodies = splitJsonArray(new TextEncoder().encode(line)).slice(1);
    this.batches.push({ ...metadata, count: bodies.length });
    for (const body of bodies) this.bodies.push(body);
    this.head += bodies.length;
    this.bufferedLength += line.length;
  }

  async finish(footer: Footer): Promise<ImportSummary> {
    const { name, floor, head } = this;
    if (footer?.head !== head || !footer.snapshot)
      throw createFormatError(`Expected a batch, or a footer with head ${head}.`);
    await this.sendCommand();
    await this.sendCommand(footer.snapshot);
    return { name, floor, head };
  }

  private async sendCommand(finish?: StreamSnapshot): Promise<void> {
    const { importId, start, bodies, batches } = this;
    [this.start, this.bodies, this.batches, this.bufferedLength] = [undefined, [], [], 0];
    await this.driver.run(this.name, { type: 'import', importId, start, bodies, batches, finish });
  }
}

/**
 * Restores the streams of an export, and yields each once it is complete.
 * @param newName Replaces the name of an export's only stream.
 */
export async function* importStreams(
  driver: ValidatingDriver,
  lines: AsyncIterable<string>,
  newName?: string,
): AsyncGenerator<ImportSummary> {
  let current: StreamImport | undefined;
  let lineNumber = 0;
  for await (const line of lines) {
    lineNumber++;
    if (line.trim() === '') continue;
    try {
      const value: unknown = JSON.parse(line);
      if (!current) current = new StreamImport(driver, value as Header, newName);
      else if (Array.isArray(value)) {
        checkJson(value, 'batch');
        await current.addBatch(value[0] as ImportedBatch, line);
      } else {
        yield await current.finish(value as Footer);
        current = undefined;
      }
    } catch (cause) {
      const error = cause instanceof TideError ? cause : createFormatError(`${getErrorMessage(cause)}.`);
      throw new TideError(
        error.code,
        `Line ${lineNumber}: ${error.message}`,
        { ...error.details, line: lineNumber },
        { cause },
      );
    }
  }
  if (current) throw createFormatError(`The export ends in the middle of stream "${current.name}".`);
  if (lineNumber === 0) throw createFormatError('The input is empty.');
}
