import type { Command, Results } from '../driver.ts';
import { appendRecords, finishProducer } from './append.ts';
import type { Context } from './context.ts';
import { importRecords } from './import.ts';
import { createStream, deleteStream, describeStream, truncateStream } from './lifecycle.ts';
import { pinStream, unpinStream } from './pins.ts';
import { discardStage, publishStage, stageRecords } from './stages.ts';

type CommandHandler<C extends Command> = (context: Context, command: C) => Results[C['type']];

const HANDLERS: { readonly [C in Command as C['type']]: CommandHandler<C> } = {
  create: createStream,
  append: appendRecords,
  finish: finishProducer,
  truncate: truncateStream,
  delete: deleteStream,
  pin: pinStream,
  unpin: unpinStream,
  stage: stageRecords,
  publish: publishStage,
  discard: discardStage,
  describe: describeStream,
  import: importRecords,
};

/** Applies `command` to the context's transaction and returns its result. It does no I/O and reads no clock. */
export function executeCommand<C extends Command>(context: Context, command: C): Results[C['type']] {
  return (HANDLERS[command.type] as unknown as CommandHandler<C>)(context, command);
}
