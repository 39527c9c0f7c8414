export { StreamReplayError } from './integrations/temporal/workflow/failures.ts';
export {
  proxyFunctions,
  type AppenderRef,
  type FunctionAppender,
  type FunctionProxy,
  type FunctionRef,
  type PredicateRef,
} from './integrations/temporal/workflow/functions.ts';
export type { Pipeline } from './integrations/temporal/workflow/pipeline.ts';
export type { WorkflowFoldOptions, WorkflowReadOptions } from './integrations/temporal/workflow/read.ts';
export {
  getStream,
  type GetStreamOptions,
  type WorkflowAppenderOptions,
  type WorkflowStream,
} from './integrations/temporal/workflow/stream.ts';
export type { SubscribeOptions } from './integrations/temporal/workflow/subscribe.ts';
export type { WorkflowAppendOptions } from './integrations/temporal/workflow/writes.ts';
