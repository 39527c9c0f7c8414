import type { CsvSyntax } from './dialect.ts';

// Declared here because V8 inlines a module-local constant into a loop, but not an imported one.
const LF = 10;
const CR = 13;

/** The number of bytes that one search covers. */
export const BLOCK_BYTES = 4096;
/** In `events`: a line break inside quotes. */
const QUOTED_BREAK = -1;
/** In `events`: a character follows a closing quote. The next entry is its position. */
export const AFTER_QUOTE = -2;

/** The results of one search, in order: for each line end, its entry in `bounds`. Scans never overlap, so they share it. */
export const events = /* @__PURE__ */ new Int32Array(BLOCK_BYTES + 2);

const ENDS_CELL = 1;
const ENDS_LINE = 2;
const SLOW_PATH = 4;
/** Added to a byte to look up its class inside quotes. */
const QUOTED = 256;
const byteClasses = /* @__PURE__ */ new Uint8Array(2 * QUOTED);
let classifiedSyntax = -1;

/** The syntax of a file as byte values. An absent character is -1. */
export interface SyntaxBytes {
  readonly delimiter: number;
  readonly quote: number;
  readonly escape: number;
  readonly comment: number;
  readonly quoting: CsvSyntax['quoting'];
}

function classifyBytes({ delimiter, quote }: SyntaxBytes): void {
  if (classifiedSyntax === delimiter * 512 + quote) return;
  classifiedSyntax = delimiter * 512 + quote;
  byteClasses.fill(0);
  byteClasses[delimiter] = ENDS_CELL;
  byteClasses[LF] = byteClasses[CR] = ENDS_CELL | ENDS_LINE;
  byteClasses[QUOTED + LF] = byteClasses[QUOTED + CR] = SLOW_PATH;
  if (quote >= 0) byteClasses[quote] = byteClasses[QUOTED + quote] = SLOW_PATH;
}

/** Returns the position of the first byte after `position` that is not a blank, unless that is the delimiter. */
function skipBlanks(bytes: Uint8Array, position: number): number {
  let after = position + 1;
  while (byteClasses[bytes[after]!] === 0 && (bytes[after] === 32 || bytes[after] === 9)) after++;
  return after;
}

/** Returns a 4-bit mask of the bytes in `word` that may be the delimiter, the quote or a line break. */
function getWordMask(word: number, delimiters: number, complements: number): number {
  // Each addition carries into the top bit of every byte that does not match, and the multiplication packs those
  // bits. `complements` matches all bytes up to the quote. Flipping bit 1 makes `"` adjacent to the control
  // characters, so that spaces do not match.
  const low = word & 0x7f7f7f7f;
  const nonMatches = (((low ^ delimiters) + 0x7f7f7f7f) & ((low ^ 0x02020202) + complements)) | word;
  return Math.imul(~nonMatches & 0x80808080, 0x00204081) >>> 28;
}

/** The first stage of a scan, which finds the separators outside quotes. */
export class SeparatorSearch {
  /** The index of the last entry of `bounds`. */
  last = 0;
  /** The position of the second quote of the latest `""`. */
  #escaped = -1;
  #state = 0;
  /** The entry of `bounds` up to which line starts have been searched for, and whether that line is a comment. */
  #commentEntry = -1;
  #isComment = false;
  /** False if every quote at the start of a cell opens it, and only a second quote escapes one. */
  readonly #hasQuoteRules: boolean;
  readonly #syntax: SyntaxBytes;
  readonly #end: number;

  /** `end` is the position of the LF sentinel. */
  constructor(syntax: SyntaxBytes, end: number) {
    this.#syntax = syntax;
    this.#end = end;
    this.#hasQuoteRules = syntax.quoting !== 'strict' || syntax.escape >= 0 || syntax.comment >= 0;
    classifyBytes(syntax);
  }

  get inQuotes(): boolean {
    return this.#state === QUOTED;
  }

  /**
   * Appends the separators in the 32-byte blocks from `from` to `to` to `bounds`, and returns the number of `events`.
   * This is the hottest loop of a read. It visits only the bytes in a block's mask, does not branch on the kind of
   * separator, and makes no calls for ordinary files, so that its variables stay in registers.
   */
  search(bytes: Uint8Array, view: DataView, from: number, to: number, bounds: Int32Array): number {
    const { quote, delimiter } = this.#syntax;
    const delimiters = Math.imul(delimiter & 0x7f, 0x01010101);
    const complements = Math.imul(0x7f - Math.max(quote ^ 2, 0x20), 0x01010101);
    const eventList = events;
    let last = this.last | 0;
    let state = this.#state | 0;
    let count = 0;
    for (let block = from | 0; block < to; block = (block + 32) | 0) {
      let mask =
        getWordMask(view.getInt32(block, true), delimiters, complements) |
        (getWordMask(view.getInt32((block + 4) | 0, true), delimiters, complements) << 4) |
        (getWordMask(view.getInt32((block + 8) | 0, true), delimiters, complements) << 8) |
        (getWordMask(view.getInt32((block + 12) | 0, true), delimiters, complements) << 12) |
        (getWordMask(view.getInt32((block + 16) | 0, true), delimiters, complements) << 16) |
        (getWordMask(view.getInt32((block + 20) | 0, true), delimiters, complements) << 20) |
        (getWordMask(view.getInt32((block + 24) | 0, true), delimiters, complements) << 24) |
        (getWordMask(view.getInt32((block + 28) | 0, true), delimiters, complements) << 28);

      while (mask !== 0) {
        const rest = mask & ((mask - 1) | 0);
        const position = (block + 31 - Math.clz32(mask ^ rest)) | 0;
        mask = rest;
        const byteClass = byteClasses[state + bytes[position]!]!;
        if (byteClass !== SLOW_PATH) {
          // Both writes are unconditional. They take effect only if the counters advance.
          bounds[(last + 1) | 0] = position;
          eventList[count] = last = (last + (byteClass & ENDS_CELL)) | 0;
          count = (count + (byteClass >> 1)) | 0;
        } else if (bytes[position] !== quote) {
          if (bytes[position] === LF || bytes[position + 1] !== LF) eventList[count++] = QUOTED_BREAK;
        } else if (state === 0) {
          // A quote opens a cell only if nothing but blanks precedes it.
          const start = bounds[last]! + 1;
          let before = position;
          while (before > start && (bytes[before - 1] === 32 || bytes[before - 1] === 9)) before--;
          if (before === start && (!this.#hasQuoteRules || this.#opensCell(bytes, bounds, last, position)))
            state = QUOTED;
        } else if (position === this.#escaped || (this.#hasQuoteRules && this.#isEscaped(bytes, position)))
          continue;
        else if (bytes[position + 1] === quote) this.#escaped = position + 1;
        else {
          state = 0;
          const after = skipBlanks(bytes, position);
          if ((byteClasses[bytes[after]!]! & ENDS_CELL) !== 0) continue;
          eventList[count] = AFTER_QUOTE;
          eventList[count + 1] = after;
          return count + 1;
        }
      }
    }
    this.last = last;
    this.#state = state;
    return count;
  }

  /** Returns whether the quote at `position`, at the start of the cell after entry `last`, opens that cell. */
  #opensCell(bytes: Uint8Array, bounds: Int32Array, last: number, position: number): boolean {
    const { quote, quoting, escape, comment } = this.#syntax;
    for (let entry = last; comment >= 0 && entry > this.#commentEntry; entry--) {
      if (entry > 0 && bytes[bounds[entry]!] !== LF && bytes[bounds[entry]!] !== CR) continue;
      this.#isComment = bytes[bounds[entry]! + 1] === comment;
      break;
    }
    this.#commentEntry = last;
    if (this.#isComment) return false;
    for (let index = position + 1; quoting !== 'strict' && index <= this.#end; index++) {
      const [byte, next] = [bytes[index], bytes[index + 1]];
      if ((byte === escape && (next === quote || next === escape)) || (byte === quote && next === quote))
        index++;
      else if (byte === quote) return (byteClasses[bytes[skipBlanks(bytes, index)]!]! & ENDS_CELL) !== 0;
      else if (quoting === 'line' && (byte === LF || byte === CR)) return false;
    }
    return true;
  }

  /** Returns whether an odd number of escape characters precedes `position`. */
  #isEscaped(bytes: Uint8Array, position: number): boolean {
    let start = position;
    while (bytes[start - 1] === this.#syntax.escape) start--;
    return (position - start) % 2 === 1;
  }
}
