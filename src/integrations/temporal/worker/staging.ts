import { randomUUID } from 'node:crypto';
import { formatValue, hasErrorCode, TideError } from '../../../core/errors.ts';
import type { Destination, Redirect } from '../../../stores/call-scope.ts';
import type { Driver } from '../../../stores/driver.ts';
import type { Appended, Store } from '../../../stores/index.ts';
import type { Published, Staged } from '../workflow/protocol.ts';

interface Stage {
  readonly destination: Destination;
  readonly key: string;
  parts: number;
  /** Bodies buffered until they fill a part. A stage is invisible, so an earlier write gains nothing. */
  bodies: string[];
  bytes: number;
}

function writePart(stage: Stage): Promise<unknown> {
  const { destination, key, bodies } = stage;
  const { driver, name, kind } = destination;
  [stage.bodies, stage.bytes] = [[], 0];
  return driver.run(name, { type: 'stage', key, part: stage.parts++, bodies, kind });
}

function getNamespaceDriver(store: Store, namespace: string | undefined): Driver {
  return (namespace?.split('/') ?? []).reduce((driver, name) => driver.namespace(name), store.driver);
}

/** The records that the appenders of one attempt wrote. They stay invisible unless that attempt's marker commits. */
export class Staging {
  private readonly stages = new Map<string, Stage>();
  private readonly store: Store;

  constructor(store: Store) {
    this.store = store;
  }

  readonly redirect: Redirect = async (destination, { bodies }) => {
    const { driver, name, kind } = destination;
    const id = JSON.stringify([driver.path, name, kind]);
    const stage = this.stages.getOrInsertComputed(id, () => ({
      destination,
      key: randomUUID(),
      parts: 0,
      bodies: [],
      bytes: 0,
    }));
    for (const body of bodies) {
      const bytes = Buffer.byteLength(body);
      if (stage.bytes + bytes > driver.limits.maxBatchBytes) await writePart(stage);
      stage.bodies.push(body);
      stage.bytes += bytes;
    }
  };

  /** Flushes the stages, and returns their references for the marker. */
  async finish(): Promise<Staged[] | undefined> {
    if (this.stages.size === 0) return undefined;
    const staged: Staged[] = [];
    for (const stage of this.stages.values()) {
      const { destination, key } = stage;
      await writePart(stage);
      staged.push({ stream: destination.name, key, namespace: await this.resolveNamespace(destination) });
    }
    return staged;
  }

  /** A stage that this fails to discard is deleted when its lease expires. */
  async discard(): Promise<void> {
    await Promise.allSettled(
      [...this.stages.values()].map(({ destination: { driver, name }, key }) =>
        driver.run(name, { type: 'discard', key }),
      ),
    );
  }

  /** Any worker may publish, and can reach only the plugin's store. */
  private async resolveNamespace({ driver, name }: Destination): Promise<string | undefined> {
    const root = this.store.driver;
    if (driver === root) return undefined;
    const namespace = driver.path.slice(root.path === '' ? 0 : root.path.length + 1) || undefined;
    const getStreamId = (candidate: Driver): Promise<string | undefined> =>
      candidate.run(name, { type: 'describe' }).then(
        ({ id }) => id,
        (error: unknown) => {
          if (hasErrorCode(error, 'STREAM_NOT_FOUND')) return undefined;
          throw error;
        },
      );
    if ((await getStreamId(driver)) === (await getStreamId(getNamespaceDriver(this.store, namespace))))
      return namespace;
    const message = `A function appended to stream ${formatValue(name)} of another store. In a workflow's call, append only to the store of StreamsPlugin.`;
    throw new TideError('INVALID_OPTION', message, { stream: name });
  }
}

export async function publishStages(store: Store, staged: readonly Staged[]): Promise<Published> {
  const results: Appended[] = [];
  for (const { stream, key, namespace } of staged) {
    const { firstOffset, lastOffset } = await getNamespaceDriver(store, namespace).run(stream, {
      type: 'publish',
      key,
    });
    results.push({ firstOffset, lastOffset });
  }
  return { ...results.pop()!, ...(results.length > 0 && { previous: results }) };
}
