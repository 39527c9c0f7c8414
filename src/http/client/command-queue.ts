import { lastValueFrom } from 'rxjs';
import { TideError } from '../../core/errors.ts';
import { isTransientError } from '../../core/retry.ts';
import { createPlainResult, type AppendCommand, type Command } from '../../stores/driver.ts';
import { createId } from '../../stores/names.ts';
import { wasNotProcessed } from './errors.ts';
import { fetchText, type ApiRequest, type Endpoint } from './request.ts';
import { encodeCommands, getRoute, isIdempotent, LINES_TYPE, MAX_COMMANDS, type Outcome } from './wire.ts';

interface PendingCommand {
  readonly command: Command;
  readonly resolve: (result: unknown) => void;
  readonly reject: (error: unknown) => void;
}

/** Appends share a request up to this many characters, which as UTF-8 stay below nginx's default body limit. */
const MAX_REQUEST_LENGTH = 256 * 1024;

/** Any command but an append has an infinite length, so that it gets a request of its own. */
function estimateLength(command: Command): number {
  if (command.type !== 'append') return Infinity;
  const { bodies, kind = '', producer } = command;
  return bodies.reduce((sum, body) => sum + body.length + 1, 128 + kind.length + (producer?.id.length ?? 0));
}

function settleCommand({ command, resolve, reject }: PendingCommand, outcome: Outcome): void {
  if (typeof outcome === 'number')
    resolve(createPlainResult(outcome, outcome + (command as AppendCommand).bodies.length));
  else if ('error' in outcome) reject(TideError.fromJSON(outcome.error));
  else resolve(outcome.result);
}

/** Keeps one stream's commands in order, with one request in flight. Appends that wait together share the next one. */
export class CommandQueue {
  /** Resolves when the queue is empty. */
  readonly drained: Promise<void>;
  private readonly pendingCommands: PendingCommand[] = [];
  /** Halved when a server or proxy rejects a body as too large, and incremented after each success. */
  private maxCommandCount = MAX_COMMANDS;
  private readonly endpoint: Endpoint;
  private readonly query: ApiRequest['query'];

  constructor(endpoint: Endpoint, query: ApiRequest['query'], onDrained: () => void) {
    this.endpoint = endpoint;
    this.query = query;
    this.drained = Promise.resolve().then(async () => {
      while (this.pendingCommands.length > 0) await this.sendGroup(this.takeGroup());
      onDrained();
    });
  }

  enqueue(command: Command): Promise<unknown> {
    return new Promise((resolve, reject) => this.pendingCommands.push({ command, resolve, reject }));
  }

  private takeGroup(): PendingCommand[] {
    let length = 0;
    const end = this.pendingCommands.findIndex(({ command }, index) => {
      length += estimateLength(command);
      return index > 0 && (index === this.maxCommandCount || length > MAX_REQUEST_LENGTH);
    });
    return this.pendingCommands.splice(0, end < 0 ? Infinity : end);
  }

  private async sendGroup(group: readonly PendingCommand[]): Promise<void> {
    try {
      const outcomes = await this.sendCommands(group.map(({ command }) => command));
      group.forEach((pending, index) => settleCommand(pending, outcomes[index]!));
      if (this.maxCommandCount < MAX_COMMANDS) this.maxCommandCount++;
    } catch (error) {
      const { code } = error as TideError;
      if (code === 'BODY_TOO_LARGE' && group.length > 1) {
        // No command was run, and each may fit in a smaller request.
        this.maxCommandCount = group.length >> 1;
        this.pendingCommands.unshift(...group);
        return;
      }
      // After an outage the later commands fail too. Otherwise they could overtake a write that is missing.
      const laterCommands = code === 'STORE_UNAVAILABLE' ? this.pendingCommands.splice(0) : [];
      for (const { reject } of [...group, ...laterCommands]) reject(error);
    }
  }

  private async sendCommands(commands: readonly Command[]): Promise<Outcome[]> {
    const canRepeat = commands.every(isIdempotent);
    const headers: Record<string, string> = { 'content-type': LINES_TYPE };
    // A browser resends a request by itself when a keep-alive connection dies. The key lets the server detect that.
    if (!canRepeat) headers['idempotency-key'] = createId();
    const request = {
      route: getRoute(commands[0]!),
      query: this.query,
      body: encodeCommands(commands),
      headers,
    };
    const shouldRetry = (error: unknown): boolean =>
      isTransientError(error) && (canRepeat || wasNotProcessed(error));
    return JSON.parse(await lastValueFrom(fetchText(this.endpoint, request, { shouldRetry }))) as Outcome[];
  }
}
