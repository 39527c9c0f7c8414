import { sha256 } from '@noble/hashes/sha2.js';
import { bytesToHex, utf8ToBytes } from '@noble/hashes/utils.js';
import {
  condition,
  defaultPayloadConverter,
  defineQuery,
  defineSignal,
  defineUpdate,
  proxyActivities,
  setHandler,
} from '@temporalio/workflow';
import { decodePayloadWire, WorkflowStream } from '@temporalio/workflow-streams/workflow';
import { getStream, proxyFunctions } from '../../../dist/workflow.js';

const { echo, generate } = proxyActivities({ startToCloseTimeout: '1 minute' });
const fns = proxyFunctions();
const longWait = { timeout: 60_000, idle: 30_000 };

/** Shows that the workflow had the whole text, without putting a copy into History as its result. */
const getDigest = (text) => ({ sha256: bytesToHex(sha256(utf8ToBytes(text))), length: text.length });

export async function rxTide(name) {
  const [answer] = await Promise.all([getStream(name).reduce(fns.joinText, '', longWait), generate(name)]);
  return getDigest(answer.value);
}

export async function peer(name) {
  const stream = new WorkflowStream();
  let received = false;
  setHandler(defineSignal('received'), () => void (received = true));
  await generate(name);
  // The log lives in the workflow, which must therefore outlast its readers.
  await condition(() => received);
  const tokens = stream
    .getState()
    .log.map(({ data }) => defaultPayloadConverter.fromPayload(decodePayloadWire(data)));
  return getDigest(tokens.map(({ text }) => text).join(''));
}

/** Reads a stream until it is signaled. */
export async function read(name, mode) {
  setHandler(defineUpdate('ping'), () => 'pong');
  setHandler(defineQuery('ping'), () => 'pong');
  const stopped = new Promise((resolve) => setHandler(defineSignal('stop'), resolve));
  const stream = getStream(name);
  const follow = async () => {
    let text = '';
    for await (const { values } of stream.subscribe())
      text = values.reduce((sum, { body }) => sum + body.text, text);
  };
  await Promise.race([
    stopped,
    mode === 'reduce' ? stream.reduce(fns.joinText, '', { timeout: Infinity, idle: Infinity }) : follow(),
  ]);
}

export function unrelated(name) {
  return echo(name);
}
