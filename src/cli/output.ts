import { once } from 'node:events';
import type { Command } from 'commander';
import { getErrorMessage, TideError } from '../core/errors.ts';
import { formatError } from './hints.ts';

/** Control characters, line separators and bidirectional overrides. */
const CONTROL_CHARACTERS = /[\p{Cc}\u2028\u2029\u202a-\u202e\u2066-\u2069]/gu;

/** Replaces each control character with a `\u` escape, so that data cannot control the terminal. */
export function escapeControls(text: string): string {
  return text.replace(CONTROL_CHARACTERS, (char) => `\\u${char.charCodeAt(0).toString(16).padStart(4, '0')}`);
}

/** Writes to standard output, with backpressure. */
export async function print(text: string): Promise<void> {
  if (!process.stdout.write(text)) await once(process.stdout, 'drain');
}

/** Prints each line and a line break, in batches. */
export async function printLines(lines: readonly string[]): Promise<void> {
  for (let index = 0; index < lines.length; index += 1000)
    await print(`${lines.slice(index, index + 1000).join('\n')}\n`);
}

/** Prints one line of JSON per value. It parses to the same value, and is safe on a terminal. */
export function printJsonLines(values: readonly unknown[]): Promise<void> {
  return printLines(values.map((value) => escapeControls(JSON.stringify(value))));
}

export function warn(message: string): void {
  process.stderr.write(`rx-tide: ${escapeControls(message)}\n`);
}

/** Prints an error and sets the exit status. If `command` has a flag for `details.option`, the flag is named. */
export function reportError(error: unknown, command?: Command): void {
  process.exitCode = 1;
  if (!(error instanceof TideError)) return warn(getErrorMessage(error));
  const flag = command?.options.find((option) => option.attributeName() === error.details.option)?.long;
  const hint = flag && !error.message.includes(flag) ? ` The flag is ${flag}.` : '';
  warn(`${formatError(error, command?.opts() ?? {})}${hint} [${error.code}]`);
}
