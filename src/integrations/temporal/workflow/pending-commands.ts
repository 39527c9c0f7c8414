// Commands reach the server when their workflow task ends, and a read holds the task open. An activity that was
// started to write a stream would not run while its workflow waits for that stream.
import { workflowInfo } from '@temporalio/workflow';
import { callActivity } from './calls.ts';

/** The length of History at the last command, which identifies its workflow task. */
let lastCommandHistoryLength = -1;

/** An outbound interceptor for commands that start work outside the workflow. */
export function trackCommand<Input, Output>(input: Input, next: (input: Input) => Output): Output {
  lastCommandHistoryLength = workflowInfo().historyLength;
  return next(input);
}

/** Ends the workflow task if it holds such commands. An empty activity does that sooner than a timer. */
export async function flushCommands(): Promise<void> {
  // Lets the rest of a `Promise.all([read, activity])` be issued first.
  await Promise.resolve();
  if (lastCommandHistoryLength === workflowInfo().historyLength)
    await callActivity('rxTideCommit', undefined);
}
