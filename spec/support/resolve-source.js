// Resolves the package's own specifiers to `src`, which Node runs directly, so that specs need no build.
import { enableCompileCache, registerHooks } from 'node:module';

// Without the cache, each spec's process would strip the types of all of `src` again.
enableCompileCache();

function getSourcePath(specifier) {
  if (specifier === '#transport') return 'http/client/transports/node.ts';
  if (specifier === 'rx-tide') return 'index.ts';
  return specifier.startsWith('rx-tide/') ? `${specifier.slice('rx-tide/'.length)}.ts` : undefined;
}

registerHooks({
  resolve(specifier, context, nextResolve) {
    const path = getSourcePath(specifier);
    return nextResolve(path ? new URL(`../../src/${path}`, import.meta.url).href : specifier, context);
  },
});
