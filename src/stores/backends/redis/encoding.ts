import type { LoadRequest, StreamChange, TableEntry } from '../../local/backend.ts';
import { createFormatError, encodeBatch } from '../../local/format.ts';
import { TABLES, type StreamState } from '../../state-machine/state.ts';
import { KEYS, type KeyName } from './scripts.ts';

const FORMAT = 1;

export type Argument = string | number;

/** Returns the one-based index of a key in the KEYS of a script. */
export function getKeyIndex(name: KeyName): number {
  return KEYS.indexOf(name) + 1;
}

/** Returns the start of a state that is stored with `version`, or `''` for a stream that does not exist. */
export function getStatePrefix(version: string | undefined): string {
  return version === undefined ? '' : `[${FORMAT},${JSON.stringify(version)},`;
}

export function decodeState(stored: string): { readonly version: string; readonly state: StreamState } {
  const [format, version, state] = JSON.parse(stored) as [number, string, StreamState];
  if (format !== FORMAT) throw createFormatError('This stream in Redis', format, FORMAT);
  return { version, state };
}

/** Pairs the entry results of the LOAD script with their requests. */
export function decodeEntries(requests: LoadRequest['entries'], results: readonly unknown[]): TableEntry[] {
  return requests.flatMap(([table, key], index) => {
    const result = results[index] as string | string[] | null;
    const fields = Array.isArray(result) ? result : result === null ? [] : [key!, result];
    return Array.from(
      { length: fields.length / 2 },
      (_, pair) => [table, fields[2 * pair]!, fields[2 * pair + 1]!] as const,
    );
  });
}

/**
 * Returns the commands for the COMMIT script. Redis checks maxmemory only at a script's first write, so a change that
 * frees memory starts with that, and any other change starts with a write that a full Redis rejects.
 */
export function encodeChange(key: string, change: StreamChange): Argument[] {
  const { state, trimBefore, dueTime } = change;
  const commands: Argument[] = [];
  const addCommand = (name: string, target: KeyName, ...args: Argument[]): number =>
    commands.push(name, getKeyIndex(target), args.length, ...args);

  if (change.clear) for (const target of ['log', ...TABLES] as const) addCommand('UNLINK', target);
  if (trimBefore !== undefined) addCommand('XTRIM', 'log', 'MINID', trimBefore + 1);
  for (const [table, entryKey, value] of change.entries)
    if (value === undefined) addCommand('HDEL', table, entryKey);
  if (state) {
    // An entry's id is the offset after its batch. Its only field is the id of the stream.
    for (const batch of change.batches)
      addCommand('XADD', 'log', `${batch.first + batch.count}-0`, state.id, encodeBatch(batch));
    for (const [table, entryKey, value] of change.entries)
      if (value !== undefined) addCommand('HSET', table, entryKey, value);
    addCommand('HSET', 'states', key, `${getStatePrefix(change.version)}${JSON.stringify(state)}]`);
    if (change.expectedVersion === undefined) addCommand('ZADD', 'names', 0, key);
  } else {
    addCommand('HDEL', 'states', key);
    addCommand('ZREM', 'names', key);
  }
  if (dueTime === undefined) addCommand('ZREM', 'due', key);
  else addCommand('ZADD', 'due', dueTime, key);
  return commands;
}
