import type { JsonSchema } from '@valibot/to-json-schema';
import type { Aggregator } from '../components/aggregators/aggregator.ts';
import type { Grouper } from '../components/groupers/grouper.ts';
import type { Mergeability, Retraction } from '../components/mergeability.ts';
import { ERROR_CODES } from '../core/codes/index.ts';
import type { Entries } from '../core/schema.ts';
import { DISTRIBUTIONS } from '../core/synth-spec.ts';
import type { Attribute } from '../components/attribute.ts';
import { NUMBER_FUNCTIONS, STRING_FUNCTIONS } from '../plan/expressions/functions.ts';
import { createJsonSchema, createRequestJsonSchema } from '../plan/json-schema.ts';
import { DEFAULT_LIMITS, type ResolvedLimits } from '../plan/limits.ts';
import { COMMANDS, OPERATIONS, type Operation } from '../plan/operations.ts';
import type { Overlay } from '../plan/overlays.ts';
import { OPERATOR_SUMMARIES } from '../plan/operator-summaries.ts';
import { OPERATORS } from '../plan/operator-table.ts';

export interface OperatorSchema {
  readonly summary: string;
  readonly parameters: JsonSchema;
}

export interface ComponentSchema extends OperatorSchema {
  readonly mergeability: Mergeability;
  /** The keys of its `operator` in `components`. */
  readonly keys: readonly string[];
  readonly approximate: boolean;
}

type ByName<Schema> = Readonly<Record<string, Schema>>;

/** The result of `manifest`: every command, operator, function, limit and error code, as JSON. */
export interface Manifest {
  readonly commands: readonly Operation[];
  readonly operations: readonly Operation[];
  readonly componentsSchemas: {
    readonly filters: ByName<OperatorSchema>;
    /** `passes` is how many scans of the source it needs on its own. */
    readonly attributes: ByName<OperatorSchema & { readonly passes: number; readonly buffers: boolean }>;
    readonly groupers: ByName<ComponentSchema>;
    readonly aggregators: ByName<ComponentSchema & { readonly retraction: Retraction }>;
    readonly overlays: ByName<OperatorSchema & { readonly streamable: boolean }>;
    readonly compositionOverlays: ByName<OperatorSchema>;
    readonly distributions: ByName<OperatorSchema>;
  };
  readonly functions: readonly string[];
  readonly limits: ResolvedLimits;
  readonly errorCodes: ByName<string>;
  readonly requestSchema: JsonSchema;
}

function describe<Definition extends { readonly params: Entries }, More>(
  table: ByName<Definition>,
  summaries: ByName<string>,
  more: (definition: Definition) => More,
): ByName<OperatorSchema & More> {
  return Object.fromEntries(
    Object.entries(table).map(([name, definition]) => [
      name,
      { summary: summaries[name]!, parameters: createJsonSchema(definition.params), ...more(definition) },
    ]),
  );
}

/** Describes every operator, function, limit and error code as plain JSON, for request builders and agents. */
export function manifest(): Manifest {
  const plain = (): object => ({});
  return {
    ...structuredClone({ commands: COMMANDS, operations: OPERATIONS }),
    componentsSchemas: {
      filters: describe<{ params: Entries }, object>(OPERATORS.filters, OPERATOR_SUMMARIES.filters, plain),
      attributes: describe(
        OPERATORS.attributes as ByName<Attribute>,
        OPERATOR_SUMMARIES.attributes,
        ({ statistic, buffers = false }) => ({
          passes: statistic && !buffers ? 2 : 1,
          buffers,
        }),
      ),
      groupers: describe(
        OPERATORS.groupers as ByName<Grouper>,
        OPERATOR_SUMMARIES.groupers,
        ({ mergeability }) => ({
          mergeability,
          keys: ['keys'],
          approximate: false,
        }),
      ),
      aggregators: describe(
        OPERATORS.aggregators as ByName<Aggregator>,
        OPERATOR_SUMMARIES.aggregators,
        ({ mergeability, statistics, accumulator, approximate = false }) => ({
          mergeability,
          keys: ['value', ...Object.keys(statistics ?? {})],
          approximate,
          retraction: accumulator.retraction,
        }),
      ),
      overlays: describe(OPERATORS.overlays as ByName<Overlay>, OPERATOR_SUMMARIES.overlays, ({ scope }) => ({
        streamable: scope !== 'all',
      })),
      compositionOverlays: describe(
        OPERATORS.compositionOverlays,
        OPERATOR_SUMMARIES.compositionOverlays,
        plain,
      ),
      distributions: describe<{ params: Entries }, object>(
        DISTRIBUTIONS,
        OPERATOR_SUMMARIES.distributions,
        plain,
      ),
    },
    functions: [...NUMBER_FUNCTIONS.keys(), ...STRING_FUNCTIONS.keys()],
    limits: { ...DEFAULT_LIMITS },
    errorCodes: { ...ERROR_CODES },
    requestSchema: createRequestJsonSchema(),
  };
}
