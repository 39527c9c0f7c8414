import { InvalidArgumentError, Option, type Command } from 'commander';
import { parseInteger } from '../flags.ts';
import type { ActionName } from '../stream/actions.ts';

/** A time of day requires a UTC offset, since the store and the reader may be in different time zones. */
function parseTime(text: string): number {
  const time = /^\d{4}-\d\d-\d\d(?:[T ][\d:.]+(?:Z|[+-]\d\d:\d\d))?$/i.test(text) ? Date.parse(text) : NaN;
  if (Number.isNaN(time)) throw new InvalidArgumentError('Expected a time such as 2027-01-31T09:30:00Z.');
  return time;
}

function parsePort(text: string): number {
  if (!/^\d+$/.test(text) || Number(text) > 65_535) throw new InvalidArgumentError('Expected 0 to 65535.');
  return Number(text);
}

function appendOrigin(text: string, origins: string[] = []): string[] {
  if (!/^https?:\/\//i.test(text) || !URL.canParse(text) || text.includes('*'))
    throw new InvalidArgumentError('Expected one origin, such as http://localhost:5173.');
  return [...origins, new URL(text).origin];
}

export function addStreamCommands(program: Command): void {
  const stream = program.command('stream').description('manage the streams of a directory or a server');
  const addAction = (name: ActionName, usage: string, description: string): Command =>
    stream
      .command(`${name} ${usage}`)
      .description(description)
      .option('--dir <directory>', 'the directory of the store', '.rx-tide')
      .addOption(new Option('--url <url>', 'a server instead; RX_TIDE_TOKEN is sent if set').conflicts('dir'))
      .option('--namespace <name>', 'a namespace of the store')
      .action(async function () {
        await (await import('../stream/actions.ts')).runAction(name, this.processedArgs, this.opts());
      });

  const append = addAction('append', '<name> [json...]', 'append the values, or NDJSON from standard input');
  append.option('--kind <kind>', 'the kind of the records');
  addAction('read', '<name>', 'print the record bodies as NDJSON')
    .option('--after <offset>', 'start after this offset', (text) =>
      text === '-1' ? -1 : parseInteger(text),
    )
    .addOption(new Option('--since <time>', 'start at this ISO time').argParser(parseTime).conflicts('after'))
    .option('--limit <count>', 'the maximum number of records', parseInteger)
    .option('-f, --follow', 'wait for new records until the stream is closed')
    .option('--records', 'print full records, with offset, kind and time');
  addAction('describe', '<name>', "print a stream's metadata as JSON");
  addAction('list', '[prefix]', 'print one line of JSON per stream');
  addAction('close', '<name>', 'close a stream, so that its readers finish').option(
    '--error <reason>',
    'make its readers fail with this reason',
  );
  addAction('export', '[names...]', 'print streams, by default all, with everything that import restores');
  addAction('import', '[name]', 'restore the export on standard input, optionally under another name');
  const truncate = addAction('truncate', '<name>', 'delete the records below an offset');
  truncate.argument('<before>', 'the first offset to retain', parseInteger);
  addAction('delete', '<name>', 'delete a stream').option('--force', 'even if it is pinned');

  program
    .command('serve')
    .description('serve streams over HTTP, on the Durable Streams protocol')
    .option('--dir <directory>', 'store streams in this directory', '.rx-tide')
    .addOption(new Option('--redis <url>', 'store streams in this Redis instead').conflicts('dir'))
    .addOption(
      new Option(
        '--durability <mode>',
        'volatile accepts a Redis that loses records when it restarts',
      ).choices(['durable', 'volatile']),
    )
    .addOption(
      new Option('--postgres <url>', 'store streams in this PostgreSQL instead').conflicts([
        'dir',
        'redis',
        'durability',
      ]),
    )
    .option('--port <number>', '0 selects a free port', parsePort, 4437)
    .option('--host <address>', 'an address other than loopback requires --tokens', '127.0.0.1')
    .option('--cors <origin>', 'allow cross-origin requests from this origin; repeatable', appendOrigin)
    .option('--tokens <file>', 'require the bearer tokens listed in this JSON file')
    .action(async (flags) => (await import('../serve/serve.ts')).runServe(flags));
}
