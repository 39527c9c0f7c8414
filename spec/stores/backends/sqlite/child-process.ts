import { execFile, spawn } from 'node:child_process';
import { once } from 'node:events';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { promisify } from 'node:util';
import { onTestFinished } from 'vitest';

export const ROOT = join(import.meta.dirname, '../../../..');
export const RELEASED_MODULE = join(ROOT, 'spec/stores/fixtures/disk-store-0.1.0.js');

interface ChildOptions {
  /** Shell code before the Node.js command, such as `ulimit -f 10; exec`. */
  prefix?: string;
  /** The module that exports `diskStore`. */
  module?: string;
}

function getBashArgs(
  directory: string,
  code: string,
  { prefix = 'exec', module = join(ROOT, 'dist/node.js') }: ChildOptions,
) {
  const source = `import { diskStore } from ${JSON.stringify(module)};
    const directory = ${JSON.stringify(directory)};
    const store = diskStore(directory);
    const print = (value) => console.log(JSON.stringify(value));
    ${code}`;
  return ['-c', `${prefix} "$0" --input-type=module -e "$1"`, process.execPath, source];
}

/** Runs `code` in another process, with `store` open on `directory`, and returns the JSON that it prints. */
export async function runInChildProcess(directory: string, code: string, options: ChildOptions = {}) {
  const { stdout } = await promisify(execFile)('bash', getBashArgs(directory, code, options));
  return stdout && JSON.parse(stdout);
}

/** Starts a process that evaluates expressions on request. An error becomes `{ code }`. */
export function startChildProcess(directory: string, options: ChildOptions = {}) {
  const code = `for await (const line of (await import('node:readline')).createInterface(process.stdin)) {
    print(await Promise.try(() => eval(JSON.parse(line))).catch(({ code }) => ({ code })) ?? null);
  }`;
  const child = spawn('bash', getBashArgs(directory, code, options), { stdio: ['pipe', 'pipe', 'inherit'] });
  onTestFinished(() => void child.kill('SIGKILL'));
  const output = createInterface(child.stdout);
  async function evaluate(expression: string) {
    child.stdin.write(`${JSON.stringify(expression)}\n`);
    return JSON.parse((await once(output, 'line'))[0]);
  }
  return { child, evaluate };
}

export async function runScript(name: string, ...args: string[]) {
  return (await promisify(execFile)(process.execPath, [join(ROOT, 'scripts', name), ...args])).stdout;
}
