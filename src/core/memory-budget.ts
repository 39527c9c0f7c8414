import { TideError } from './errors.ts';

/** The option that sets a budget, and what it covers. */
const SCOPES = {
  request: { subject: 'The request needs', option: 'limits.memoryBytes' },
  server: { subject: "The server's requests together need", option: 'requests.memoryBytes' },
};

/** Throws `MEMORY_LIMIT_EXCEEDED` if `byteLength` is above `limit`. */
export function checkMemory(byteLength: number, limit: number, scope: keyof typeof SCOPES = 'request'): void {
  if (byteLength <= limit) return;
  const { subject, option } = SCOPES[scope];
  throw new TideError(
    'MEMORY_LIMIT_EXCEEDED',
    `${subject} more than ${limit} bytes of memory.`,
    { limit, scope, option: 'memoryBytes' },
    { hint: `Use fewer groups or aggregates, filter the rows, or raise ${option}.` },
  );
}

/** Counts bytes against a limit, and against the budget of the server that runs the request, if there is one. */
export class MemoryBudget {
  byteLength = 0;
  readonly #limit: number;
  readonly #parent: MemoryBudget | undefined;
  readonly #scope: keyof typeof SCOPES;

  constructor(limit: number, parent?: MemoryBudget, scope: keyof typeof SCOPES = 'request') {
    this.#limit = limit;
    this.#parent = parent;
    this.#scope = scope;
  }

  /** Counts `byteLength` more bytes, or fewer if it is negative. If it throws, nothing is counted. */
  add(byteLength: number): void {
    if (byteLength > 0) checkMemory(this.byteLength + byteLength, this.#limit, this.#scope);
    this.#parent?.add(byteLength);
    this.byteLength += byteLength;
  }

  /** Returns a function that sets the size of one part of the total. */
  createTracker(): (byteLength: number) => void {
    let previousByteLength = 0;
    return (byteLength) => {
      this.add(byteLength - previousByteLength);
      previousByteLength = byteLength;
    };
  }

  /** Returns all counted bytes to the parent. The budget must not be used afterwards. */
  release(): void {
    this.add(-this.byteLength);
  }
}
