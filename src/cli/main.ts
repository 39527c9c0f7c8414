#!/usr/bin/env node
import { createRequire, enableCompileCache } from 'node:module';
import { join } from 'node:path';
import { Command } from 'commander';
import { addRequestCommands } from './commands/requests.ts';
import { addStreamCommands } from './commands/stream.ts';
import { escapeControls, reportError } from './output.ts';

// Node's default directory is under /tmp, where another user could supply the bytecode. A read-only package has no cache.
enableCompileCache(join(import.meta.dirname, '../../.cache/compile'));

// A consumer that closes the pipe early, such as `head`, is not an error.
process.stdout.on('error', (error: NodeJS.ErrnoException) => {
  if (error.code !== 'EPIPE') reportError(error);
  process.exit();
});

// Without a listener, a write to a closed standard error would terminate the process.
process.stderr.on('error', () => {});

const packageJson = createRequire(import.meta.url)('../../package.json') as Record<
  'version' | 'description',
  string
>;
const program = new Command('rx-tide')
  .description(packageJson.description)
  .version(packageJson.version)
  .configureOutput({ outputError: (text, write) => write(text.split('\n').map(escapeControls).join('\n')) });

// These only declare commands. Each action imports its implementation, so startup loads one command.
addRequestCommands(program);
addStreamCommands(program);

let activeCommand: Command | undefined;
program.hook('preAction', (_program, command) => void (activeCommand = command));
await program.parseAsync().catch((error: unknown) => reportError(error, activeCommand));
