// Validating scanners for JSON values within one line. Each returns the position after the value, or -1 if the value is
// invalid. The line must end with CR or LF, which no value can contain, so they need no bounds checks.

// Declared here because V8 inlines a module-local constant into a loop, but not an imported one.
const QUOTE = 34;
const PLUS = 43;
const COMMA = 44;
const MINUS = 45;
const POINT = 46;
const ZERO = 48;
const COLON = 58;
const OPEN_ARRAY = 91;
const BACKSLASH = 92;
const LOWERCASE_E = 101;
const LOWERCASE_U = 117;
const OPEN_OBJECT = 123;
/** The little-endian words of `true`, `null` and `fals`. */
const TRUE_WORD = 0x65757274;
const NULL_WORD = 0x6c6c756e;
const FALSE_WORD = 0x736c6166;

/** A value that is nested more deeply is left to `JSON.parse`, since this scanner is recursive. */
export const MAX_DEPTH = 64;

const SINGLE_ESCAPES = /* @__PURE__ */ Array.from('"\\/bfnrt', (char) => char.charCodeAt(0));

const isDigit = (byte: number): boolean => (byte - ZERO) >>> 0 <= 9;
const isHexDigit = (byte: number): boolean => isDigit(byte) || ((byte | 32) - 97) >>> 0 <= 5;

/** Returns the position of the first byte from `start` on that is neither a space nor a tab. */
export function skipBlanks(view: DataView, start: number): number {
  let position = start;
  while (view.getUint8(position) === 32 || view.getUint8(position) === 9) position++;
  return position;
}

function skipEscape(view: DataView, start: number): number {
  const byte = view.getUint8(start + 1);
  if (byte !== LOWERCASE_U) return SINGLE_ESCAPES.includes(byte) ? start + 2 : -1;
  for (let index = 2; index < 6; index++) if (!isHexDigit(view.getUint8(start + index))) return -1;
  return start + 6;
}

function skipString(view: DataView, start: number): number {
  for (let position = (start + 1) | 0; position >= 0;) {
    const word = view.getInt32(position, true);
    // The lowest set bit is in the first byte that is a quote, a backslash or a control character.
    const matches =
      (((word ^ 0x22222222) - 0x01010101) | ((word ^ 0x5c5c5c5c) - 0x01010101) | (word - 0x20202020)) &
      ~word &
      0x80808080;
    if (matches === 0) {
      position = (position + 4) | 0;
      continue;
    }
    position = (position + ((31 - Math.clz32(matches & -matches)) >> 3)) | 0;
    const byte = view.getUint8(position);
    if (byte === QUOTE) return (position + 1) | 0;
    position = byte === BACKSLASH ? skipEscape(view, position) : -1;
  }
  return -1;
}

/** Skips one or more digits. */
function skipDigits(view: DataView, start: number): number {
  for (let position = start; ; position = (position + 4) | 0) {
    const word = view.getInt32(position, true) ^ 0x30303030;
    const nonDigits = ((word + 0x76767676) | word) & 0x80808080;
    if (nonDigits === 0) continue;
    const end = (position + ((31 - Math.clz32(nonDigits & -nonDigits)) >> 3)) | 0;
    return end > start ? end : -1;
  }
}

function skipExponent(view: DataView, start: number): number {
  const sign = view.getUint8(start + 1);
  return skipDigits(view, start + (sign === PLUS || sign === MINUS ? 2 : 1));
}

function skipNumber(view: DataView, start: number): number {
  const first = view.getUint8(start) === MINUS ? (start + 1) | 0 : start;
  let end = view.getUint8(first) === ZERO ? (first + 1) | 0 : skipDigits(view, first);
  if (end >= 0 && view.getUint8(end) === POINT) end = skipDigits(view, (end + 1) | 0);
  return end >= 0 && (view.getUint8(end) | 32) === LOWERCASE_E ? skipExponent(view, end) : end;
}

/** Skips an array or an object. A closing bracket is its opening bracket plus 2. */
function skipContainer(view: DataView, start: number, maxDepth: number): number {
  const opening = view.getUint8(start);
  let position = skipBlanks(view, start + 1);
  if (view.getUint8(position) === opening + 2) return position + 1;
  for (;;) {
    if (opening === OPEN_OBJECT) {
      if (view.getUint8(position) !== QUOTE || (position = skipString(view, position)) < 0) return -1;
      if (view.getUint8((position = skipBlanks(view, position))) !== COLON) return -1;
      position = skipBlanks(view, position + 1);
    }
    if ((position = skipValue(view, position, maxDepth - 1)) < 0) return -1;
    const separator = view.getUint8((position = skipBlanks(view, position)));
    if (separator !== COMMA) return separator === opening + 2 ? position + 1 : -1;
    position = skipBlanks(view, position + 1);
  }
}

/** Skips the value at `start`. With a `maxDepth` of 0, it accepts neither an array nor an object. */
export function skipValue(view: DataView, start: number, maxDepth: number): number {
  const word = view.getInt32(start, true);
  const byte = word & 0xff;
  if (byte === QUOTE) return skipString(view, start);
  if (byte < COLON) return skipNumber(view, start);
  if (word === TRUE_WORD || word === NULL_WORD) return (start + 4) | 0;
  if (word === FALSE_WORD) return view.getUint8(start + 4) === LOWERCASE_E ? (start + 5) | 0 : -1;
  return maxDepth > 0 && (byte === OPEN_OBJECT || byte === OPEN_ARRAY)
    ? skipContainer(view, start, maxDepth)
    : -1;
}
