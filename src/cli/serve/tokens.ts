import { hash } from 'node:crypto';
import { readFile } from 'node:fs/promises';
import * as v from 'valibot';
import { getErrorMessage, TideError } from '../../core/errors.ts';
import type { Authorize } from '../../http/server/options.ts';

/** Each class includes the permissions of those before it. */
const CLASSES = ['read', 'write', 'admin'] as const;

// No message contains the invalid value, which may be a secret.
const GrantSchema = v.strictObject(
  {
    token: v.pipe(
      v.string('"token" must be a string'),
      v.regex(/^[\w.~+/=-]{16,}$/, '"token" must be 16 or more letters, digits or any of _.~+/=-'),
    ),
    class: v.picklist(CLASSES, '"class" must be "read", "write" or "admin"'),
    namespace: v.string('"namespace" must be a string'),
  },
  'it must have "token", "class" and "namespace", and nothing else',
);
const GrantsSchema = v.pipe(
  v.array(GrantSchema, 'it must contain an array of { "token", "class", "namespace" }'),
  v.nonEmpty('it lists no token'),
);

async function readGrants(file: string): Promise<v.InferOutput<typeof GrantsSchema>> {
  const createError = (location: string, problem: string): TideError =>
    new TideError('INVALID_OPTION', `${file}${location}: ${problem}.`, { option: 'tokens' });
  const text = new TextDecoder().decode(await readFile(file));
  let json: unknown;
  try {
    json = JSON.parse(text);
  } catch (error) {
    // The parser's message quotes the file, so only its line number is used.
    const location = /\((line \d+) column \d+\)$/.exec(getErrorMessage(error))?.[1];
    throw createError(
      location ? ` ${location}` : '',
      'it is not JSON. Comments and trailing commas are not allowed',
    );
  }
  const { success, output, issues } = v.safeParse(GrantsSchema, json);
  if (success) return output;
  const [{ path, message }] = issues;
  throw createError(path ? ` entry ${Number(path[0].key) + 1}` : '', message);
}

/** A namespace includes its descendants. `''` is only the root namespace, and `*` is every namespace. */
function includesNamespace(granted: string, namespace: string): boolean {
  return granted === '*' || granted === namespace || (granted !== '' && namespace.startsWith(`${granted}/`));
}

/** Authorizes by the bearer tokens in `file`. A token may be listed once per namespace. */
export async function createTokenAuthorizer(file: string): Promise<Authorize> {
  // Keyed by digest, so that the lookup time reveals nothing about a token.
  const grantsByDigest = Map.groupBy(await readGrants(file), ({ token }) => hash('sha256', token));
  return ({ request, namespace, action }) => {
    const token = /^Bearer +(\S+)$/i.exec(request.headers.get('authorization') ?? '')?.[1];
    const grants = token === undefined ? undefined : grantsByDigest.get(hash('sha256', token));
    if (!grants) return 'unauthenticated';
    return grants
      .filter((grant) => includesNamespace(grant.namespace, namespace))
      .some((grant) => CLASSES.indexOf(grant.class) >= CLASSES.indexOf(action));
  };
}
