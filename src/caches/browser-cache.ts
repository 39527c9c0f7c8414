import { openDB, type DBSchema, type IDBPDatabase, type IDBPTransaction } from 'idb';
import type { Cache } from '../core/cache.ts';
import { countValidator, checkArgument, checkOptions } from '../core/options.ts';

/** The options of `browserCache`. */
export interface BrowserCacheOptions {
  /** The size limit, at two bytes per character. Eviction is least recently used. Default: 64 MiB. */
  readonly maxBytes?: number | undefined;
}

/** Increment it, with a migration in `upgrade`, when the object stores change. */
const DATABASE_VERSION = 1;
const STORES = ['values', 'uses', 'totals'] as const;

/** Access records (`uses`) are separate from values, so that a read does not rewrite the value. */
interface Schema extends DBSchema {
  values: { key: string; value: string };
  uses: { key: string; value: { bytes: number; turn: number }; indexes: { turn: number } };
  totals: { key: 'all'; value: Totals };
}

interface Totals {
  bytes: number;
  /** An access counter shared by all tabs. A clock could not order their accesses. */
  turn: number;
}

type Transaction = IDBPTransaction<Schema, typeof STORES, 'readwrite'>;

async function removeEntry(transaction: Transaction, totals: Totals, key: string): Promise<void> {
  const uses = transaction.objectStore('uses');
  const use = await uses.get(key);
  if (!use) return;
  totals.bytes -= use.bytes;
  await Promise.all([uses.delete(key), transaction.objectStore('values').delete(key)]);
}

/**
 * Caches results and checkpoints in IndexedDB, so that they persist across reloads. The database is opened at
 * first use, so the cache can be created during server-side rendering.
 *
 * ```ts
 * stream.values().pipe(processStream(request, { checkpoint: browserCache('dashboard') }));
 * ```
 *
 * @param name Tabs of one origin that use the same name share the cache.
 * @param options The size limit.
 * @throws `INVALID_OPTION` for an invalid argument.
 */
export function browserCache(name: string, options: BrowserCacheOptions = {}): Cache {
  checkArgument('browserCache', 'name', name, [
    'a non-empty string',
    () => typeof name === 'string' && !!name,
  ]);
  checkOptions('browserCache', options, { maxBytes: countValidator });
  const { maxBytes = 64 * 2 ** 20 } = options;
  let connection: Promise<IDBPDatabase<Schema>> | undefined;

  function openDatabase(): Promise<IDBPDatabase<Schema>> {
    const resetConnection = (): void => (connection = undefined);
    const opening = openDB<Schema>(`rx-tide:${name}`, DATABASE_VERSION, {
      upgrade(database) {
        database.createObjectStore('values');
        database.createObjectStore('uses').createIndex('turn', 'turn');
        database.createObjectStore('totals');
      },
      // Another tab is waiting to delete or upgrade the database.
      blocking(_from, _to, event) {
        resetConnection();
        (event.target as IDBDatabase).close();
      },
      terminated: resetConnection,
    });
    opening.catch(resetConnection);
    return opening;
  }

  /** Runs `operation` and updates the totals in one transaction, so that all tabs see consistent sizes. */
  async function runTransaction<T>(
    operation: (transaction: Transaction, totals: Totals) => Promise<T>,
  ): Promise<T> {
    const database = await (connection ??= openDatabase());
    const transaction = database.transaction(STORES, 'readwrite', { durability: 'relaxed' });
    const store = transaction.objectStore('totals');
    async function runWithTotals(): Promise<T> {
      const totals = (await store.get('all')) ?? { bytes: 0, turn: 0 };
      const result = await operation(transaction, totals);
      await store.put(totals, 'all');
      return result;
    }
    const [result] = await Promise.all([runWithTotals(), transaction.done]);
    return result;
  }

  const recordAccess = (
    transaction: Transaction,
    totals: Totals,
    key: string,
    bytes: number,
  ): Promise<unknown> => transaction.objectStore('uses').put({ bytes, turn: ++totals.turn }, key);
  const getEntrySize = (key: string, value: string): number => 2 * (key.length + value.length);

  return {
    get: (key) =>
      runTransaction(async (transaction, totals) => {
        const value = await transaction.objectStore('values').get(key);
        if (typeof value !== 'string') return undefined;
        await recordAccess(transaction, totals, key, getEntrySize(key, value));
        return value;
      }),
    set: (key, value) =>
      runTransaction(async (transaction, totals) => {
        await removeEntry(transaction, totals, key);
        const bytes = getEntrySize(key, value);
        if (bytes > maxBytes) return;
        while (totals.bytes + bytes > maxBytes) {
          const oldest = await transaction.objectStore('uses').index('turn').openKeyCursor();
          if (oldest) await removeEntry(transaction, totals, oldest.primaryKey);
          else totals.bytes = 0;
        }
        totals.bytes += bytes;
        await transaction.objectStore('values').put(value, key);
        await recordAccess(transaction, totals, key, bytes);
      }),
    delete: (key) => runTransaction((transaction, totals) => removeEntry(transaction, totals, key)),
  };
}
