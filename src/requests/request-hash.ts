import { canonicalHash } from '../core/canonical.ts';
import { checkArgument, checkOptions, createEnumValidator } from '../core/options.ts';
import { parseSynth } from '../core/synth-spec.ts';
import { planChain } from './chain.ts';
import { planComposition } from './compose.ts';
import { PARSE_VALIDATORS } from '../engine/execute.ts';
import { planFacets } from './facet.ts';
import type { ParseOptions } from '../plan/parse-request.ts';
import { planRequest } from '../plan/plan.ts';

const PARSERS = {
  request: planRequest,
  composed: planComposition,
  facet: planFacets,
  chain: planChain,
  synth: parseSynth,
} satisfies Record<string, (input: unknown, options: ParseOptions) => { readonly canonical: object }>;

/**
 * Hashes the canonical form of a request: key order, explicit defaults, shorthand and spacing make no difference.
 * Hashes do not change between releases.
 *
 * ```ts
 * requestHash({ where: 'a>1', limit: 0 }) === requestHash({ where: 'a > 1' });
 * ```
 *
 * @param request A request, or the spec of the function that `tag` names.
 * @param tag `'request'` (the default), `'composed'`, `'chain'`, `'facet'` or `'synth'`.
 * @param options `components` and `limits`.
 * @throws `INVALID_REQUEST` for an invalid request, and `INVALID_OPTION` for an invalid `tag` or option.
 */
export function requestHash(
  request: object,
  tag: keyof typeof PARSERS = 'request',
  options: ParseOptions = {},
): string {
  checkArgument('requestHash', 'the tag', tag, createEnumValidator(...Object.keys(PARSERS)));
  checkOptions('requestHash', options, PARSE_VALIDATORS);
  return canonicalHash(tag, PARSERS[tag](request, options).canonical);
}
