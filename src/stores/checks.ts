import {
  booleanValidator,
  countValidator,
  durationValidator,
  offsetValidator,
  stringValidator,
  checkArgument,
  checkOptions,
  createEnumValidator,
  type Validator,
  type Validators,
} from '../core/options.ts';
import { TideError } from '../core/errors.ts';
import { getByteLength } from './batch.ts';
import type { Command, ImportCommand, Payload, Range } from './driver.ts';
import { checkName, UNPRINTABLE_PATTERN } from './names.ts';
import type { ListOptions, StreamSettings } from './types.ts';

const MAX_IDENTIFIER_BYTES = 1500;
const MAX_META_LENGTH = 8192;
const MAX_LIST_LIMIT = 1000;
export const MAX_REASON_LENGTH = MAX_META_LENGTH;

export const nonNegativeIntegerValidator: Validator = [
  'a non-negative integer',
  (value) => Number.isSafeInteger(value) && (value as number) >= 0,
];
export const identifierValidator: Validator = [
  `a string of 1 to ${MAX_IDENTIFIER_BYTES} bytes with no control character`,
  (value) =>
    typeof value === 'string' &&
    value !== '' &&
    getByteLength(value) <= MAX_IDENTIFIER_BYTES &&
    !UNPRINTABLE_PATTERN.test(value),
];
const timestampValidator: Validator = ['a time in milliseconds since 1970', Number.isFinite];
const namePrefixValidator: Validator = [
  'a prefix of a stream name',
  (value) => value === '' || (identifierValidator[1](value) && getByteLength(value as string) <= 512),
];
const noteValidator: Validator = [
  `a string of up to ${MAX_META_LENGTH} characters`,
  (value) => typeof value === 'string' && value.length <= MAX_META_LENGTH,
];

function createMetaValidator(isValidValue: (value: unknown) => boolean): Validator {
  return [
    `an object of strings, with up to ${MAX_META_LENGTH} characters in total`,
    (value) =>
      Object.prototype.toString.call(value) === '[object Object]' &&
      Object.values(value as object).every(isValidValue) &&
      JSON.stringify(value).length <= MAX_META_LENGTH,
  ];
}

function checkFields<Fields extends object>(
  functionName: string,
  fields: Fields,
  validators: Validators<Fields>,
  required: readonly (keyof Fields & string)[],
): void {
  checkOptions(functionName, fields, validators);
  for (const key of required)
    if (fields[key] === undefined) checkArgument(functionName, key, undefined, validators[key]);
}

/** Creates the validator of a nested object. It throws its own, more specific error. */
function createObjectValidator(
  functionName: string,
  validators: Record<string, Validator>,
  ...required: string[]
): Validator {
  return [
    'an object',
    (value) => {
      checkFields(functionName, value as Record<string, unknown>, validators, required);
      return true;
    },
  ];
}

const SETTINGS_VALIDATORS: Validators<StreamSettings> = {
  maxRecords: countValidator,
  maxBytes: countValidator,
  retention: durationValidator,
  ttl: durationValidator,
  expiresAt: timestampValidator,
  meta: createMetaValidator(stringValidator[1]),
};

const PAYLOAD_VALIDATORS: Validators<Payload> = {
  bodies: [
    'an array of JSON strings, each on one line',
    (value) =>
      Array.isArray(value) &&
      value.every((body) => typeof body === 'string' && body !== '' && !body.includes('\n')),
  ],
  kind: identifierValidator,
};

const type = stringValidator;

const PRODUCER_VALIDATORS = { id: identifierValidator, attempt: nonNegativeIntegerValidator };
const producerStampValidator = createObjectValidator(
  'producer',
  { ...PRODUCER_VALIDATORS, sequence: nonNegativeIntegerValidator },
  'id',
  'attempt',
  'sequence',
);

function createArrayValidator(...args: Parameters<typeof createObjectValidator>): Validator {
  const [, isValidElement] = createObjectValidator(...args);
  return ['an array', (value) => Array.isArray(value) && value.every(isValidElement)];
}

const IMPORT_VALIDATORS: Validators<ImportCommand> = {
  type,
  importId: identifierValidator,
  start: createObjectValidator(
    'import',
    {
      id: ['a stream id', (value) => typeof value === 'string' && /^[\w-]{1,64}$/.test(value)],
      floor: nonNegativeIntegerValidator,
    },
    'id',
    'floor',
  ),
  bodies: PAYLOAD_VALIDATORS.bodies,
  batches: createArrayValidator(
    'import',
    {
      count: countValidator,
      time: timestampValidator,
      kind: identifierValidator,
      producer: producerStampValidator,
    },
    'count',
    'time',
    'kind',
  ),
  finish: createObjectValidator(
    'import',
    {
      settings: createObjectValidator('settings', SETTINGS_VALIDATORS),
      closed: booleanValidator,
      error: noteValidator,
      token: identifierValidator,
      implicit: booleanValidator,
      pins: createArrayValidator(
        'pins',
        {
          consumer: identifierValidator,
          offset: nonNegativeIntegerValidator,
          expiresAt: timestampValidator,
          note: noteValidator,
        },
        'consumer',
        'offset',
      ),
      producers: createArrayValidator(
        'producers',
        {
          ...PRODUCER_VALIDATORS,
          sequence: offsetValidator,
          finished: booleanValidator,
          digest: identifierValidator,
          closes: booleanValidator,
          firstOffset: nonNegativeIntegerValidator,
          lastOffset: offsetValidator,
        },
        'id',
        'attempt',
        'sequence',
        'finished',
        'firstOffset',
        'lastOffset',
      ),
    },
    'settings',
    'closed',
    'pins',
    'producers',
  ),
};

/** For each command: the validators of its fields, followed by the names of the required fields. */
const COMMAND_VALIDATORS: { readonly [C in Command as C['type']]: readonly [Validators<C>, ...(keyof C)[]] } =
  {
    create: [
      {
        type,
        ...PAYLOAD_VALIDATORS,
        settings: createObjectValidator('create', SETTINGS_VALIDATORS),
        close: booleanValidator,
        fork: createObjectValidator(
          'fork',
          { name: stringValidator, offset: nonNegativeIntegerValidator },
          'name',
        ),
      },
      'settings',
    ],
    append: [
      {
        type,
        ...PAYLOAD_VALIDATORS,
        expectedOffset: nonNegativeIntegerValidator,
        producer: producerStampValidator,
        close: booleanValidator,
        mustExist: booleanValidator,
        ifMeta: createMetaValidator((value) => value === null || typeof value === 'string'),
        token: identifierValidator,
        looseDedup: booleanValidator,
        isEncoded: booleanValidator,
        error: noteValidator,
      },
      'bodies',
    ],
    finish: [{ type, ...PRODUCER_VALIDATORS }, 'id', 'attempt'],
    truncate: [{ type, before: nonNegativeIntegerValidator }, 'before'],
    delete: [{ type, force: booleanValidator }],
    pin: [
      {
        type,
        consumer: identifierValidator,
        offset: nonNegativeIntegerValidator,
        lease: durationValidator,
        keepLower: booleanValidator,
        note: noteValidator,
      },
      'consumer',
    ],
    unpin: [{ type, consumer: identifierValidator }, 'consumer'],
    stage: [
      {
        type,
        ...PAYLOAD_VALIDATORS,
        key: identifierValidator,
        part: nonNegativeIntegerValidator,
        lease: nonNegativeIntegerValidator,
      },
      'key',
      'bodies',
    ],
    publish: [{ type, key: identifierValidator, close: booleanValidator }, 'key'],
    discard: [{ type, key: identifierValidator }, 'key'],
    describe: [{ type, snapshot: booleanValidator }],
    import: [IMPORT_VALIDATORS, 'importId'],
  };

const commandTypeValidator = /* @__PURE__ */ createEnumValidator(
  .../* @__PURE__ */ Object.keys(COMMAND_VALIDATORS),
);

/** Throws unless `command` is well-formed. The caller must ensure that the bodies are valid JSON. */
export function checkCommand(command: Command): void {
  checkArgument('a command', 'type', command?.type, commandTypeValidator);
  const [validators, ...required] = COMMAND_VALIDATORS[command.type];
  checkFields<Record<string, unknown>>(command.type, command as never, validators, required);
  if (command.type === 'create' && command.fork) checkName(command.fork.name);
  if (command.type !== 'import') return;
  const { bodies = [], batches = [] } = command;
  if (batches.reduce((sum, { count }) => sum + count, 0) !== bodies.length)
    throw new TideError(
      'INVALID_OPTION',
      'import: the counts of batches must add up to the number of bodies.',
    );
}

export function checkRange(range: Range): void {
  checkOptions('read', range, {
    after: offsetValidator,
    since: timestampValidator,
    from: createEnumValidator('now'),
    through: offsetValidator,
    id: identifierValidator,
    asOf: timestampValidator,
    isCaughtUp: booleanValidator,
    untilFinished: createObjectValidator('untilFinished', PRODUCER_VALIDATORS, 'id', 'attempt'),
    pageSize: countValidator,
    pageBytes: countValidator,
    follow: booleanValidator,
  });
}

export function checkList(options: ListOptions): void {
  checkOptions('list', options, {
    prefix: namePrefixValidator,
    after: namePrefixValidator,
    limit: [
      `an integer from 1 to ${MAX_LIST_LIMIT}`,
      (value) => countValidator[1](value) && (value as number) <= MAX_LIST_LIMIT,
    ],
    pinned: booleanValidator,
  });
}
