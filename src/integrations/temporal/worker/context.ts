import { Context } from '@temporalio/activity';
import type { Client } from '@temporalio/client';
import type { Component } from '../../../requests/index.ts';
import type { Store } from '../../../stores/index.ts';
import type { Run } from '../workflow/protocol.ts';
import type { BackgroundActivities } from './background-activities.ts';
import type { Functions } from './functions.ts';
import type { PageThrottle } from './page-throttle.ts';
import { acquirePin, getPinPrefix } from './pins.ts';
import type { TaskUsage } from './task-usage.ts';

/** The plugin's options and the state of one running worker. */
export interface WorkerContext {
  readonly store: Store;
  readonly functions: Functions;
  readonly components: readonly Component[] | undefined;
  readonly replayFrom: 'history' | 'store';
  readonly background: BackgroundActivities;
  readonly pageThrottle: PageThrottle;
  readonly taskUsage: TaskUsage;
}

/** One plugin can serve several workers. An activity identifies its worker by the worker's client. */
export const workerContexts = new WeakMap<Client, WorkerContext>();

/** Pins what the calling run is about to read, and returns the stream's ID. */
export async function pinForRun(
  store: Store,
  name: string,
  { run, after }: { run: Run; after?: number | undefined },
): Promise<string> {
  const { client, info } = Context.current();
  const owner = { ...run, workflowId: info.workflowExecution!.workflowId };
  return acquirePin(store, name, await getPinPrefix(client), owner, after === undefined ? after : after + 1);
}
