// Runs each answer as a workflow, so that another server retries it if this one dies.
import { fileURLToPath } from 'node:url';
import { Context } from '@temporalio/activity';
import { Client, WorkflowExecutionAlreadyStartedError } from '@temporalio/client';
import { DefaultLogger, NativeConnection, Runtime, Worker } from '@temporalio/worker';
import { answerQuestion, getAnswerName, MAX_ATTEMPTS } from './chats.js';

/** Starts a worker, and returns the function that starts an answer. */
export async function startWorker(store, address) {
  Runtime.install({ logger: new DefaultLogger('WARN'), shutdownSignals: [] });
  async function generate(chatId, questionId) {
    const context = Context.current();
    using _heartbeats = setInterval(() => context.heartbeat(), 1000);
    return await answerQuestion(store, chatId, questionId, context.info.attempt, context.cancellationSignal);
  }
  const connection = await NativeConnection.connect({ address });
  const worker = await Worker.create({
    connection,
    taskQueue: 'agent',
    workflowsPath: fileURLToPath(new URL('workflows.js', import.meta.url)),
    activities: { generate },
  });
  void worker.run();
  const { workflow } = new Client({ connection });
  return async (chatId, questionId) => {
    const workflowId = getAnswerName(chatId, questionId);
    await workflow
      .start('answer', { taskQueue: 'agent', workflowId, args: [chatId, questionId, MAX_ATTEMPTS] })
      .catch((error) => {
        if (!(error instanceof WorkflowExecutionAlreadyStartedError)) throw error;
      });
  };
}
