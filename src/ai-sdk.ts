export { createAnswerResponse, type AnswerResponseOptions } from './integrations/ai-sdk/response.ts';
export {
  stopAnswer,
  writeAnswer,
  type AnswerOutcome,
  type WriteAnswerOptions,
} from './integrations/ai-sdk/write.ts';
