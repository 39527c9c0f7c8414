import { lastValueFrom, toArray } from 'rxjs';
import { serveEngine, workerEngine } from 'rx-tide/worker';
import { onTestFinished } from 'vitest';

/** An engine and its server at the two ends of a real channel, with the messages that the main thread received. */
export function connectEngine(serveOptions = {}, engineOptions = {}) {
  const { port1, port2 } = new MessageChannel();
  const receivedMessages: any[] = [];
  port1.addEventListener('message', ({ data }) => receivedMessages.push(data.$tide));
  const serving = serveEngine({ ...serveOptions, port: port2 });
  onTestFinished(() => {
    serving.unsubscribe();
    port1.close();
  });
  return { engine: workerEngine(port1, engineOptions), receivedMessages, serving };
}

export const all = (source): Promise<any[]> => lastValueFrom(source.pipe(toArray()));
export const last = (source): Promise<any> => lastValueFrom(source);

export function createSalesCsv(count: number) {
  const lines = Array.from(
    { length: count },
    (_, id) => `${id},r${Math.floor(id / 1000)},${id % 7},${id % 100}.5`,
  );
  return `id,region,qty,price\n${lines.join('\n')}\n`;
}
