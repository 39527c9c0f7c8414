// The plugin adds this module to the workflow bundle.
import { defaultPayloadConverter, type WorkflowInterceptors } from '@temporalio/workflow';
import { getCursorsToPropagate, inheritCursors } from './cursors.ts';
import { CURSORS_HEADER } from './protocol.ts';
import { cancelPendingCalls } from './pending-calls.ts';
import { trackCommand } from './pending-commands.ts';

export function interceptors(): WorkflowInterceptors {
  return {
    inbound: [
      {
        execute(input, next) {
          const header = input.headers[CURSORS_HEADER];
          inheritCursors(header ? defaultPayloadConverter.fromPayload(header) : []);
          return next(input).finally(cancelPendingCalls);
        },
      },
    ],
    outbound: [
      {
        scheduleActivity: trackCommand,
        startChildWorkflowExecution: trackCommand,
        startNexusOperation: trackCommand,
        signalWorkflow: trackCommand,
        continueAsNew(input, next) {
          const cursors = getCursorsToPropagate();
          if (cursors.length === 0) return next(input);
          const header = defaultPayloadConverter.toPayload(cursors);
          return next({ ...input, headers: { ...input.headers, [CURSORS_HEADER]: header } });
        },
      },
    ],
  };
}
