// Declared here because V8 inlines a module-local constant into a loop, but not an imported one.
const LF = 10;
const CR = 13;
const QUOTE = 34;
export const BACKSLASH = 92;
export const COMMA = 44;
export const OPEN_ARRAY = 91;
export const CLOSE_ARRAY = 93;
export const OPEN_OBJECT = 123;
export const CLOSE_OBJECT = 125;

const isWhitespace = (byte: number | undefined): boolean =>
  byte === 32 || byte === LF || byte === CR || byte === 9;

/** Returns the index of the first byte in `[start, end)` that is not whitespace, or `end`. */
export function skipWhitespace(bytes: Uint8Array, start: number, end: number): number {
  let index = start;
  while (index < end && isWhitespace(bytes[index])) index++;
  return index;
}

/** Returns the end of `[start, end)` without its trailing whitespace. */
export function trimWhitespace(bytes: Uint8Array, start: number, end: number): number {
  let index = end;
  while (index > start && isWhitespace(bytes[index - 1])) index--;
  return index;
}

/**
 * Returns the index of the comma or bracket that terminates the array element at `start`, or -1 if there is
 * none before `end`. The element is not validated.
 */
export function findElementEnd(bytes: Uint8Array, start: number, end: number): number {
  let depth = 0;
  for (let index = start; index < end; index++) {
    const byte = bytes[index]!;
    if (byte === QUOTE) {
      for (index++; index < end && bytes[index] !== QUOTE; index++) if (bytes[index] === BACKSLASH) index++;
    } else if (byte === OPEN_OBJECT || byte === OPEN_ARRAY) depth++;
    else if (byte === CLOSE_OBJECT || byte === CLOSE_ARRAY ? depth-- === 0 : byte === COMMA && depth === 0)
      return index;
  }
  return -1;
}

/** Returns the source text of each element of a complete, valid JSON array in UTF-8. */
export function splitJsonArray(bytes: Uint8Array): string[] {
  const decoder = new TextDecoder();
  const elements: string[] = [];
  for (let start = bytes.indexOf(OPEN_ARRAY) + 1, end; ; start = end + 1) {
    end = findElementEnd(bytes, start, bytes.length);
    const element = end < 0 ? '' : decoder.decode(bytes.subarray(start, end)).trim();
    if (element === '') return elements;
    elements.push(element);
  }
}

/**
 * Returns the index of the last comma between two objects, of which the second has the same prefix as the
 * element at `start`, or -1. It probably separates two elements, which parsing up to it confirms or refutes.
 */
export function guessElementBoundary(bytes: Uint8Array, start: number, end: number): number {
  const first = skipWhitespace(bytes, start, end);
  for (let index = end - 1; index > first; index--) {
    if (bytes[index] !== COMMA || bytes[trimWhitespace(bytes, first, index) - 1] !== CLOSE_OBJECT) continue;
    const next = skipWhitespace(bytes, index + 1, end);
    let length = 0;
    while (length < 5 && next + length < end && bytes[next + length] === bytes[first + length]) length++;
    if (length === 5) return index;
  }
  return -1;
}
