import { proxyActivities } from '@temporalio/workflow';

export function answer(chatId, questionId, maximumAttempts) {
  const { generate } = proxyActivities({
    startToCloseTimeout: '5 minutes',
    heartbeatTimeout: '5 seconds',
    retry: { maximumAttempts },
  });
  return generate(chatId, questionId);
}
