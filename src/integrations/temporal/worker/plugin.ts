import { fileURLToPath } from 'node:url';
import { SimplePlugin, type SimplePluginOptions } from '@temporalio/plugin';
import type { InjectedSinks, Worker, WorkerOptions } from '@temporalio/worker';
import { TideError } from '../../../core/errors.ts';
import {
  booleanValidator,
  durationValidator,
  functionValidator,
  objectValidator,
  checkArgument,
  checkOptions,
  createEnumValidator,
} from '../../../core/options.ts';
import type { Validator, Validators } from '../../../core/options.ts';
import { PARSE_VALIDATORS } from '../../../engine/execute.ts';
import { Store } from '../../../stores/store.ts';
import type { StreamSinks } from '../workflow/protocol.ts';
import { activities } from './activities.ts';
import { RecordsCodec } from './codec.ts';
import { startWorkerServices, type StreamsPluginOptions } from './services.ts';

const storeValidator: Validator = [
  'a store that rx-tide created, such as diskStore(directory) or createStore(backend)',
  (value) => value instanceof Store,
];

const VALIDATORS: Validators<StreamsPluginOptions> = {
  store: storeValidator,
  functions: objectValidator,
  components: PARSE_VALIDATORS.components,
  replayFrom: createEnumValidator('history', 'store'),
  pinGrace: durationValidator,
  reconcileEvery: durationValidator,
  allowUnencodedStore: booleanValidator,
};

function configure(options: StreamsPluginOptions): SimplePluginOptions {
  checkOptions('StreamsPlugin', options, VALIDATORS);
  checkArgument('StreamsPlugin', 'store', options.store, storeValidator);
  const { store, functions = {} } = options;
  for (const [name, fn] of Object.entries(functions)) {
    checkArgument('StreamsPlugin', `functions.${name}`, fn, functionValidator);
  }
  const codec = new RecordsCodec(store);
  return {
    name: 'rx-tide.StreamsPlugin',
    activities,
    // This codec runs first: after an encrypting codec it could not find the records to remove.
    dataConverter: (converter) => ({
      ...converter,
      payloadCodecs: [codec, ...(converter?.payloadCodecs ?? [])],
    }),
    workerInterceptors: {
      workflowModules: [fileURLToPath(new URL('../workflow/interceptors.js', import.meta.url))],
    },
  };
}

/**
 * Lets a worker's workflows read and write streams. Pass it to `Worker.create`, to `Worker.runReplayHistory`,
 * and to `bundleWorkflowCode` if you bundle ahead.
 *
 * ```ts
 * await Worker.create({ taskQueue, workflowsPath, plugins: [new StreamsPlugin({ store, functions })] });
 * ```
 */
export class StreamsPlugin extends SimplePlugin {
  private readonly pluginOptions: StreamsPluginOptions;

  /**
   * Creates the plugin.
   * @param pluginOptions `store` is required.
   * @throws `INVALID_OPTION` for an invalid option.
   */
  constructor(pluginOptions: StreamsPluginOptions) {
    super(configure(pluginOptions));
    this.pluginOptions = pluginOptions;
  }

  /** @internal Throws `INVALID_OPTION` if the worker has a payload codec and the store has no `codec`. */
  override configureWorker(options: WorkerOptions): WorkerOptions {
    this.checkCodecs(options);
    // Each worker has its own sink, whose function is set when the worker runs and has a client.
    const sinks: InjectedSinks<StreamSinks> = { rxTide: { claimStream: { fn: () => {} } } };
    return super.configureWorker({ ...options, sinks: { ...options.sinks, ...sinks } });
  }

  /** @internal */
  override async runWorker(worker: Worker, next: (worker: Worker) => Promise<void>): Promise<void> {
    // A replay worker has no server.
    if (!worker.client) return next(worker);
    // A later plugin can have added a codec.
    this.checkCodecs(worker.options);
    const { rxTide: sink } = worker.options.sinks as InjectedSinks<StreamSinks>;
    const stopServices = startWorkerServices(
      worker.client,
      worker.options.taskQueue,
      sink,
      this.pluginOptions,
    );
    try {
      await next(worker);
    } finally {
      await stopServices();
    }
  }

  /** Bodies bypass History, and so bypass the codec that is meant to encrypt the workflow's data. */
  private checkCodecs({ dataConverter }: Pick<WorkerOptions, 'dataConverter'>): void {
    const { store, allowUnencodedStore } = this.pluginOptions;
    const hasPayloadCodec = dataConverter?.payloadCodecs?.some((codec) => !(codec instanceof RecordsCodec));
    if (!hasPayloadCodec || store.driver.options.codec || allowUnencodedStore) return;
    const problem =
      'StreamsPlugin: the worker has a payload codec, but the store has no codec, so the bodies that workflows append would be stored unencoded.';
    const hint = 'Create the store with a codec, or set allowUnencodedStore: true.';
    throw new TideError('INVALID_OPTION', problem, { option: 'allowUnencodedStore' }, { hint });
  }
}
