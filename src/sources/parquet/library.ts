import { reportMissingPeer } from '../columnar/errors.ts';

async function importModules() {
  const onError = reportMissingPeer('Reading Parquet', 'hyparquet');
  const modules = await Promise.all([
    import('hyparquet/src/assemble.js').catch(onError),
    import('hyparquet/src/column.js').catch(onError),
    import('hyparquet/src/convert.js').catch(onError),
    import('hyparquet/src/datapage.js').catch(onError),
    import('hyparquet/src/metadata.js').catch(onError),
    import('hyparquet/src/plain.js').catch(onError),
    import('hyparquet/src/schema.js').catch(onError),
  ]);
  return {
    ...modules[0],
    ...modules[1],
    ...modules[2],
    ...modules[3],
    ...modules[4],
    ...modules[5],
    ...modules[6],
  };
}

/** The low-level modules of hyparquet. Its own readers build an array of values for each column. */
export type Hyparquet = Awaited<ReturnType<typeof importModules>>;

let library: Hyparquet | undefined;

export async function loadHyparquet(): Promise<Hyparquet> {
  return (library ??= await importModules());
}
