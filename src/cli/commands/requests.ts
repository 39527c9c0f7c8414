import { Option, type Command } from 'commander';
import {
  addFilterFlags,
  addLimitFlags,
  addReaderFlags,
  addRequestFlags,
  appendList,
  parseInteger,
  splitList,
  THREADS_FLAG,
} from '../flags.ts';

const JSON_FLAG = new Option('--json', 'print the entire result as JSON').conflicts(['stream', 'csv']);
const CSV_FLAG = new Option('--csv', 'print the rows as CSV');

export function addRequestCommands(program: Command): void {
  const addScanCommand = (name: string, description: string): Command =>
    addLimitFlags(addReaderFlags(program.command(name).description(description)))
      .addOption(THREADS_FLAG)
      .argument(
        '<file>',
        'a CSV, NDJSON, JSON, Parquet, Arrow or xlsx file, also .gz or .zst, or - for standard input',
      )
      .optionsGroup('Request:');

  addRequestFlags(addScanCommand('process', 'run a request over a file, showing partial results'))
    .optionsGroup('Keys and joins:')
    .option('--key <fields>', 'only the last row of each key counts', appendList)
    .option('--join <file>', 'add the matching row of this file to each row')
    .option('--on <fields>', 'the fields that hold the key of the --join file', appendList)
    .option('--as <name>', 'the field that gets the matching row')
    .option(
      '--join-key <fields>',
      'the key of the --join file (default: the fields of --on, or id)',
      appendList,
    )
    .optionsGroup('Output, instead of a table:')
    .addOption(JSON_FLAG)
    .addOption(new Option('--stream', 'print one chunk per line during the scan').conflicts('csv'))
    .addOption(CSV_FLAG)
    .addHelpText(
      'after',
      "\nExample:\n  rx-tide process sales.csv -g region -a 'count, mean(price)' -s count:desc",
    )
    .action(async (file, flags) => (await import('../requests/process.ts')).runProcess(file, flags));

  addScanCommand('compose', 'run several requests in one scan')
    .requiredOption('-r, --request <json>', '{ "requests": [...] }, as JSON or a file path')
    .addOption(JSON_FLAG)
    .option('--stream', 'print one { index, row } per line')
    .action(async (file, flags) => (await import('../requests/compositions.ts')).runCompose(file, flags));

  addScanCommand('chain', 'run each request over the result of the previous one')
    .requiredOption('-r, --request <json>', '{ "stages": [...] }, as JSON or a file path')
    .addOption(JSON_FLAG)
    .addOption(CSV_FLAG)
    .action(async (file, flags) => (await import('../requests/compositions.ts')).runChain(file, flags));

  addFilterFlags(addScanCommand('facet', 'count the values of fields, or summarize numeric fields'))
    .option('-f, --fields <names>', 'comma-separated field names', appendList)
    .option('-r, --request <json>', '{ "fields": [...], "filters": [...] }, as JSON or a file path')
    .addOption(JSON_FLAG)
    .action(async (file, flags) => (await import('../requests/compositions.ts')).runFacet(file, flags));

  addReaderFlags(addRequestFlags(program.command('predict')))
    .description("explain a request's cost and which aggregates have partial results")
    .argument('[file]', 'a file against whose first records the request is validated')
    .action(async (file, flags) => (await import('../requests/describe.ts')).runPredict(file, flags));

  addReaderFlags(program.command('inspect'))
    .description('show what is detected about a CSV file: delimiter, header, column types and skipped rows')
    .argument('<file>', 'a CSV file, also .gz or .zst, or - for standard input')
    .optionsGroup('Output:')
    .option('--json', 'print the entire dialect as JSON')
    .action(async (file, flags) => (await import('../requests/inspect.ts')).runInspect(file, flags));

  program
    .command('manifest')
    .description('describe every command and operator as JSON')
    .action(async () => (await import('../requests/describe.ts')).runManifest());

  program
    .command('synth')
    .description('generate rows from distributions, as NDJSON')
    .requiredOption('-r, --request <json>', '{ "rows": 100, "fields": {...} }, as JSON or a file path')
    .option('--seed <number>', 'the same seed generates the same rows', parseInteger)
    .addOption(CSV_FLAG)
    .action(async (flags) => (await import('../requests/synth.ts')).runSynth(flags));

  const filter = program
    .command('filter')
    .description('write the matching rows of a file to another file, or reuse an earlier output')
    .argument('<file>', 'a CSV, NDJSON or JSON file, also .gz or .zst')
    .option('--filters <json>', 'instead of --where: an array of filters, as JSON or a file path')
    .requiredOption('-o, --output-dir <directory>', 'the directory of the output')
    .option('--output-name <name>', 'default: hashes of the source and the predicate')
    .option('--json', 'print { outputPath, outputHash, rowCount, reused } instead of the path');
  addReaderFlags(addFilterFlags(filter))
    .addHelpText('after', "\nExample:\n  rx-tide filter sales.csv --where 'price > 100' --output-dir out")
    .action(async (file, flags) => (await import('../files/filter.ts')).runFilter(file, flags));

  const watch = program
    .command('watch')
    .description("print content changes as NDJSON, or keep a request's result up to date")
    .argument('<path>', 'a file or a directory, which need not exist yet')
    .option('-R, --recursive', 'also watch subdirectories')
    .option('--suffix <suffixes>', "only names with these suffixes, such as '.csv,.csv.gz'", splitList)
    .option('--coalesce <ms>', 'the debounce time per file (default: 100)', parseInteger)
    .option('--poll [ms]', 'poll, as a network mount requires (default: every 250)', parseInteger)
    .option(
      '--hash-prefix-bytes <bytes>',
      'hash only a prefix of each file; not with a request',
      parseInteger,
    )
    .option('--json', 'print one result per line, even on a terminal');
  addLimitFlags(addReaderFlags(addRequestFlags(watch)))
    .addHelpText('after', "\nExample:\n  rx-tide watch exports --group-by region --agg 'count, sum(price)'")
    .action(async (path, flags) => (await import('../files/watch.ts')).runWatch(path, flags));
}
