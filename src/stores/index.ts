export type { Appender, AppenderOptions } from './appender.ts';
export type { ReduceOptions, ReduceResult, TakeOptions, TakeResult, WithCursor } from './calls.ts';
export { followGenerations, type Generation } from './generations.ts';
export { memoryStore, type MemoryStoreOptions } from './backends/memory/memory-store.ts';
export type {
  LoadRequest,
  LoadResult,
  StoreBackend,
  StoredStream,
  StreamChange,
  StreamWatcher,
} from './local/backend.ts';
export { createStore, type CreateStoreOptions } from './local/create-store.ts';
export type { StoredBatch, StreamState } from './state-machine/state.ts';
export type { PipelineOptions, StreamPipeline } from './pipeline.ts';
export type { Producer, ProducerOptions } from './producer.ts';
export type { ReadOptions, StartOptions } from './start.ts';
export type { Store, StreamOptions } from './store.ts';
export type { AppendOptions, CloseOptions, CreateOptions, Stream } from './stream.ts';
export type * from './types.ts';
