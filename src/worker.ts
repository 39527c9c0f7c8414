export type { WorkerInput, WorkerReadOptions } from './worker/inputs.ts';
export type { Port } from './worker/messages.ts';
export { serveEngine, type ServeEngineOptions } from './worker/serve-engine.ts';
export {
  workerEngine,
  type WorkerEngine,
  type WorkerEngineOptions,
  type WorkerOptions,
} from './worker/worker-engine.ts';
export type { WorkerTableOptions } from './worker/worker-table.ts';
