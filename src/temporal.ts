export { getOwnedStream } from './integrations/temporal/worker/owned-streams.ts';
export { StreamsPlugin } from './integrations/temporal/worker/plugin.ts';
export type { StreamsPluginOptions } from './integrations/temporal/worker/services.ts';
export { StreamReplayError } from './integrations/temporal/workflow/failures.ts';
export type { FunctionAppender } from './integrations/temporal/workflow/functions.ts';
