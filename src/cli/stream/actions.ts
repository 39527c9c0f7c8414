import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { TideError } from '../../core/errors.ts';
import { FORMAT_FILE } from '../../stores/backends/sqlite/files.ts';
import { diskStore } from '../../stores/backends/sqlite/index.ts';
import { createStreamError } from '../../stores/state-machine/context.ts';
import type { Store } from '../../stores/store.ts';
import type { StreamList } from '../../stores/types.ts';
import { printJsonLines } from '../output.ts';
import { appendRecords } from './append.ts';
import { printRecords, type ReadFlags } from './read.ts';
import { importFromInput, printExport } from './transfer.ts';

interface Flags extends ReadFlags {
  readonly dir: string;
  readonly url?: string;
  readonly namespace?: string;
  readonly kind?: string;
  readonly force?: boolean;
  readonly error?: string;
}

type Action = (store: Store, args: never, flags: Flags) => Promise<void>;

async function* listStreams(store: Store, prefix?: string): AsyncGenerator<StreamList['streams']> {
  let page: StreamList | undefined;
  do {
    page = await store.list({ prefix, after: page?.next, limit: 1000 });
    yield page.streams;
  } while (page.next !== undefined);
}

const ACTIONS = {
  append: (store, [name, values]: [string, string[]], { kind }) => appendRecords(store, name, values, kind),
  read: (store, [name]: [string], flags) => printRecords(store, name, flags),
  describe: async (store, [name]: [string]) => printJsonLines([await store.stream(name).describe()]),
  async list(store, [prefix]: [string | undefined]) {
    for await (const streams of listStreams(store, prefix)) await printJsonLines(streams);
  },
  async export(store, [names]: [string[]]) {
    for (const name of names) await printExport(store, name);
    if (names.length > 0) return;
    for await (const streams of listStreams(store))
      for (const { name } of streams) await printExport(store, name);
  },
  import: (store, [name]: [string | undefined]) => importFromInput(store, name),
  // An unknown name is an error here, whereas the library would create the stream or do nothing.
  async close({ driver }, [name]: [string], { error }) {
    await driver.run(name, { type: 'append', bodies: [], close: true, error, mustExist: true });
  },
  truncate: (store, [name, before]: [string, number]) => store.stream(name).truncate(before),
  async delete({ driver }, [name]: [string], { force }) {
    const { existed } = await driver.run(name, { type: 'delete', force });
    if (!existed) throw createStreamError(name, 'STREAM_NOT_FOUND', 'does not exist.');
  },
} satisfies Record<string, Action>;

export type ActionName = keyof typeof ACTIONS;

async function openStore({ dir, url }: Flags, mayCreate: boolean): Promise<Store> {
  if (url !== undefined) {
    const { remoteStore } = await import('../../http/client/index.ts');
    const token = process.env.RX_TIDE_TOKEN;
    return remoteStore(url, { headers: token ? { authorization: `Bearer ${token}` } : {}, retryFor: 2000 });
  }
  if (/^\w+:\/\//.test(dir))
    throw new TideError('INVALID_OPTION', `${dir} is not a directory. For a server, use --url.`);
  if (!mayCreate && !existsSync(join(dir, FORMAT_FILE))) {
    throw new TideError('STORE_FAILED', `There is no store in ${dir}. Set --dir or --url.`);
  }
  return diskStore(dir);
}

export async function runAction(name: ActionName, args: unknown[], flags: Flags): Promise<void> {
  await using store = await openStore(flags, name === 'append' || name === 'import' || flags.follow === true);
  const scope = flags.namespace === undefined ? store : store.namespace(flags.namespace);
  await (ACTIONS[name] as Action)(scope, args as never, flags);
}
