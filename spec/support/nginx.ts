import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { chmodSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { onTestFinished, vi } from 'vitest';
import { createTempDirectory } from './directories.ts';
import { freePort, program } from './programs.js';

/** Runs nginx with `http` as its http block, until the test ends. It must listen at `address`. */
export async function runNginx(http: string, address: string) {
  const directory = createTempDirectory();
  // Under root, its workers run as another user, and they buffer large bodies here.
  chmodSync(directory, 0o755);
  const temporaryPaths = ['client_body', 'proxy', 'fastcgi', 'uwsgi', 'scgi'];
  writeFileSync(
    join(directory, 'nginx.conf'),
    `daemon off;
     pid nginx.pid;
     events {}
     http {
       access_log off;
       ${temporaryPaths.map((name) => `${name}_temp_path ${name};`).join(' ')}
       ${http}
     }`,
  );
  const nginx = spawn(
    program('nginx', { conda: 'nginx', debian: 'nginx-light' }),
    ['-p', directory, '-c', 'nginx.conf', '-e', 'error.log'],
    {
      stdio: 'inherit',
    },
  );
  await once(nginx, 'spawn');
  const exited = once(nginx, 'exit');
  onTestFinished(async () => {
    nginx.kill();
    await exited;
  });
  await vi.waitFor(() => fetch(`http://${address}/health`), { timeout: 30_000 });
}

/** Starts nginx in front of `upstreams`, with no proxy setting but `proxy_pass`. */
export async function startNginx(...upstreams: string[]) {
  const address = `127.0.0.1:${await freePort()}`;
  await runNginx(
    `upstream localhost { ${upstreams.map((url) => `server ${new URL(url).host};`).join(' ')} }
     server {
       listen ${address};
       location / { proxy_pass http://localhost; }
     }`,
    address,
  );
  return `http://${address}`;
}
