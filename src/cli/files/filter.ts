import { filterToFile, type FilterToFileOptions } from '../../watch/filter-to-file.ts';
import { getReaderOptions, type Flags } from '../flags.ts';
import { parseJsonArgument } from '../input.ts';
import { escapeControls, printJsonLines, printLines } from '../output.ts';

type FilterFlags = Flags & { readonly filters?: string };

export async function runFilter(sourcePath: string, { json, ...flags }: FilterFlags): Promise<void> {
  const filters = flags.filters === undefined ? undefined : parseJsonArgument('--filters', flags.filters);
  // On a signal, the partial file is removed, and then the signal is raised again.
  const controller = new AbortController();
  for (const name of ['SIGINT', 'SIGTERM']) process.once(name, () => controller.abort(name));
  const { signal } = controller;
  const options = { ...flags, ...getReaderOptions(flags), sourcePath, filters, signal };
  try {
    const output = await filterToFile(options as FilterToFileOptions);
    await (json ? printJsonLines([output]) : printLines([escapeControls(output.outputPath)]));
  } catch (error) {
    if (!signal.aborted) throw error;
    process.kill(process.pid, signal.reason as string);
  }
}
