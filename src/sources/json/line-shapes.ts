import { FieldReader } from '../../core/field-access.ts';
import type { ReadBuffer } from '../bytes/read-buffer.ts';
import { decodeUtf8 } from '../bytes/text.ts';
import { CLOSE_OBJECT, COMMA, OPEN_OBJECT } from './elements.ts';
import { MAX_DEPTH, skipBlanks, skipValue } from './values.ts';

/** These bound the time and memory that are spent on lines whose keys never repeat. */
const MAX_LEARNED_LINES = 1024;
const MAX_NODES = 2 ** 14;
const MAX_SIBLINGS = 16;
const MAX_LITERAL_LENGTH = 512;
const MAX_VALUES = 1024;

const LF = 10;
const CR = 13;

/** The position of a value in a line, and how deeply a value in its position may be nested. */
interface ValueRange {
  readonly start: number;
  readonly end: number;
  readonly maxDepth: number;
}

/** A literal, which is the bytes between two values such as `,"price":`, and what follows it. */
class ShapeNode {
  readonly literal: string;
  readonly byteLength: number;
  /** The bytes of the literal. The last word is padded with zeros, and `lastMask` selects its other bytes. */
  readonly words: number[] = [];
  readonly lastMask: number;
  /** The `maxDepth` of the value that follows. */
  readonly maxDepth: number;
  /** Set if the literal ends the line: the index of each field's value, or -1 if the line lacks the field. */
  readonly valueIndexes: Int32Array | undefined;
  firstChild: ShapeNode | undefined;
  nextSibling: ShapeNode | undefined;

  constructor(literal: string, maxDepth: number, valueIndexes: Int32Array | undefined) {
    const bytes = new TextEncoder().encode(literal);
    for (let index = 0; index < bytes.length; index++)
      this.words[index >> 2] = (this.words[index >> 2] ?? 0) | (bytes[index]! << (index << 3));
    this.literal = literal;
    this.byteLength = bytes.length;
    this.lastMask = (-1 >>> (-bytes.length << 3)) | 0;
    this.maxDepth = maxDepth;
    this.valueIndexes = valueIndexes;
  }
}

/** A literal has no line break, so the comparison never passes the end of the line by more than a word. */
function hasLiteral(view: DataView, start: number, { words, lastMask }: ShapeNode): boolean {
  const last = words.length - 1;
  for (let index = 0; index < last; index++)
    if (view.getInt32((start + (index << 2)) | 0, true) !== words[index]) return false;
  return (view.getInt32((start + (last << 2)) | 0, true) & lastMask) === words[last];
}

/**
 * Appends the values of the valid object at `start` to `ranges`, descending into the objects that `paths` lead through.
 * Returns the end of the object, or -1 if a path leads through an array or a value is nested too deeply.
 */
function findValues(
  buffer: ReadBuffer,
  start: number,
  paths: readonly (readonly string[])[],
  ranges: ValueRange[],
): number {
  const { bytes, view } = buffer;
  let position = skipBlanks(view, start + 1);
  while (bytes[position] !== CLOSE_OBJECT) {
    if (bytes[position] === COMMA) position = skipBlanks(view, position + 1);
    const keyEnd = skipValue(view, position, 0);
    const key = JSON.parse(decodeUtf8(bytes, position, keyEnd)!) as string;
    const subpaths = paths.filter((path) => path.length > 1 && path[0] === key).map((path) => path.slice(1));
    const valueStart = skipBlanks(view, skipBlanks(view, keyEnd) + 1);
    const maxDepth = subpaths.length > 0 ? 0 : MAX_DEPTH;
    const isDescended = maxDepth === 0 && bytes[valueStart] === OPEN_OBJECT;
    const end = isDescended
      ? findValues(buffer, valueStart, subpaths, ranges)
      : skipValue(view, valueStart, maxDepth);
    if (end < 0 || ranges.length === MAX_VALUES) return -1;
    if (!isDescended) ranges.push({ start: valueStart, end, maxDepth });
    position = skipBlanks(view, end);
  }
  return position + 1;
}

/**
 * The shapes of the lines that were learned, as a trie of their literals. A line that consists of the literals of one
 * shape, with a valid value between each two, is valid JSON with the same keys in the same order.
 */
export class LineShapes {
  /** After a match: the start and the end of each value of the line. */
  readonly valueBounds = new Int32Array(MAX_VALUES * 2);
  /** After a match: the index of each field's value, or -1 if the line lacks the field. */
  valueIndexes: Int32Array = new Int32Array(0);
  readonly #root = new ShapeNode('', 0, undefined);
  #learnedLineCount = 0;
  #nodeCount = 0;
  readonly readers: readonly FieldReader[];

  constructor(fields: readonly string[]) {
    this.readers = fields.map((field) => new FieldReader(field));
  }

  /** Returns the position of the terminator of the line at `start`, or -1 unless the line has a known shape. */
  match(view: DataView, start: number): number {
    const { valueBounds } = this;
    let position = start;
    let boundCount = 0;
    for (let node = this.#root.firstChild; node !== undefined;) {
      if (hasLiteral(view, position, node)) {
        const literalEnd = (position + node.byteLength) | 0;
        if (node.valueIndexes === undefined) {
          const valueEnd = skipValue(view, literalEnd, node.maxDepth);
          if (valueEnd >= 0) {
            valueBounds[boundCount++] = literalEnd;
            valueBounds[boundCount++] = position = valueEnd;
            node = node.firstChild;
            continue;
          }
        } else if (view.getUint8(literalEnd) === LF || view.getUint8(literalEnd) === CR) {
          this.valueIndexes = node.valueIndexes;
          return literalEnd;
        }
      }
      node = node.nextSibling;
    }
    return -1;
  }

  /** Adds the shape of the line `[start, end)`, which must be valid JSON, if it has one and the limits allow it. */
  learn(buffer: ReadBuffer, start: number, end: number): void {
    const objectStart = skipBlanks(buffer.view, start);
    if (buffer.bytes[objectStart] !== OPEN_OBJECT) return;
    if (this.#learnedLineCount++ >= MAX_LEARNED_LINES || this.#nodeCount >= MAX_NODES) return;
    const ranges: ValueRange[] = [];
    const paths = this.readers.map(({ name }) => name.split('.'));
    if (findValues(buffer, objectStart, paths, ranges) < 0) return;
    const literals = Array.from({ length: ranges.length + 1 }, (_, index) =>
      decodeUtf8(buffer.bytes, ranges[index - 1]?.end ?? start, ranges[index]?.start ?? end)!,
    );
    if (literals.some((literal) => literal.length > MAX_LITERAL_LENGTH)) return;

    // Reading a record whose values are their own indexes resolves names exactly as reading the real record would.
    const template: unknown = JSON.parse(
      literals.reduce((text, next, index) => `${text}${index - 1}${next}`),
    );
    const indexes = this.readers.map((reader) => reader.read(template) ?? -1);
    if (!indexes.every((index) => typeof index === 'number')) return;
    let parent: ShapeNode | undefined = this.#root;
    for (const [index, literal] of literals.entries()) {
      const range = ranges[index];
      parent &&= this.#addChild(
        parent,
        literal,
        range?.maxDepth ?? 0,
        range ? undefined : Int32Array.from(indexes),
      );
    }
  }

  /** Returns the child of `parent` with `literal`, which it creates unless `parent` has too many. */
  #addChild(
    parent: ShapeNode,
    literal: string,
    maxDepth: number,
    valueIndexes: Int32Array | undefined,
  ): ShapeNode | undefined {
    let previous: ShapeNode | undefined;
    for (let child = parent.firstChild, count = 1; child; child = child.nextSibling, count++) {
      if (child.literal === literal) return child;
      if (count === MAX_SIBLINGS) return undefined;
      previous = child;
    }
    const node = new ShapeNode(literal, maxDepth, valueIndexes);
    this.#nodeCount++;
    return previous ? (previous.nextSibling = node) : (parent.firstChild = node);
  }
}
