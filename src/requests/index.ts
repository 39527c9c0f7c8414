export { defineComponent, type Component, type ComponentDefinition } from '../components/define-component.ts';
export type { Mergeability, Retraction } from '../components/mergeability.ts';
export { chain, chainStream, type ChainChunk, type ChainResult } from './chain.ts';
export { compose, composeStream, type ComposedResult, type Composition, type SlotChunk } from './compose.ts';
export type { PacedOptions, ProcessOptions, RunOptions } from '../engine/execute.ts';
export type { Facet, NumericFacet, ValuesFacet } from './facet-summary.ts';
export { facet, facetStream, type FacetChunk, type FacetResult, type FacetSpec } from './facet.ts';
export { inferColumns, type InferredColumn } from './infer-columns.ts';
export type { CheckedRequest } from '../plan/checked-request.ts';
export type { RequestLimits } from '../plan/limits.ts';
export { manifest, type Manifest } from './manifest.ts';
export { mergeStates } from './merge-states.ts';
export type { OverlayResult } from '../plan/overlays.ts';
export { predict, type PredictedSlot, type Prediction } from './predict.ts';
export { processBuffered, processStream, type BufferedOptions } from './process.ts';
export { requestHash } from './request-hash.ts';
export type {
  AggregateSpec,
  AttributeSpec,
  FilterSpec,
  GrouperSpec,
  OverlaySpec,
  ResultRow,
  RunningRow,
  TideRequest,
} from '../plan/request-types.ts';
export type {
  Chunk,
  Components,
  DeltaChunk,
  EmitMode,
  Issue,
  Result,
  RunState,
} from '../plan/result-types.ts';
export { streamResult, type StreamedResult, type StreamOutcome } from './stream-result.ts';
