import type { StandardSchemaV1 } from '@standard-schema/spec';
import { formatPath } from '../core/canonical.ts';
import { andThen, type MaybePromise } from '../core/maybe-promise.ts';
import type { Validator } from '../core/options.ts';
import { createStreamError } from './state-machine/context.ts';

export type BodySchema<T> = StandardSchemaV1<T, unknown>;

export const schemaValidator: Validator = [
  'a Standard Schema',
  (value) => typeof (value as Partial<StandardSchemaV1> | null)?.['~standard']?.validate === 'function',
];

type ValidationResult = StandardSchemaV1.Result<unknown>;

/** Throws `INVALID_BODY` for the first body that fails `schema`. `firstOffset` is passed for bodies that were read. */
export function checkBodies(
  name: string,
  schema: BodySchema<unknown>,
  bodies: readonly unknown[],
  firstOffset?: number,
): MaybePromise<void> {
  const validations = bodies.map((body) => schema['~standard'].validate(body));
  const settled = validations.some((validation) => validation instanceof Promise)
    ? Promise.all(validations as Promise<ValidationResult>[])
    : (validations as ValidationResult[]);
  return andThen(settled, (results) => {
    const index = results.findIndex(({ issues }) => issues);
    if (index < 0) return;
    const { message = 'Invalid value', path: segments = [] } = results[index]!.issues![0] ?? {};
    const keys = segments.map((segment) => (typeof segment === 'object' ? segment.key : segment));
    const path = formatPath(['body', ...keys.map((key) => (typeof key === 'number' ? key : String(key)))]);
    const location = firstOffset === undefined ? { index } : { offset: firstOffset + index };
    const subject =
      firstOffset === undefined
        ? `received a body at index ${index}`
        : `has a body at offset ${location.offset}`;
    const description = `${subject} that does not match its schema. ${path}: ${message}`;
    throw createStreamError(name, 'INVALID_BODY', description, { ...location, path });
  });
}
