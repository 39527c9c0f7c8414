import { andThen } from '../core/maybe-promise.ts';
import { checkArgument, type Validator } from '../core/options.ts';
import { SerialQueue } from '../core/serial-queue.ts';
import { checkEncodable } from './limits.ts';
import { checkBodies, type BodySchema } from './schema.ts';
import type { ValidatingDriver } from './validating-driver.ts';

const bodiesValidator: Validator = ['an array, even for one body', Array.isArray];

/** Validates and serializes the bodies that are appended to one stream, and preserves the order of the calls. */
export class AppendValidator<T> {
  readonly driver: ValidatingDriver;
  readonly name: string;
  readonly schema: BodySchema<T> | undefined;
  private readonly schemaChecks = new SerialQueue();

  constructor(driver: ValidatingDriver, name: string, schema: BodySchema<T> | undefined) {
    this.driver = driver;
    this.name = name;
    this.schema = schema;
  }

  /** Serializes `bodies` synchronously. `send` is called synchronously too, unless the schema is asynchronous. */
  submit<Result>(bodies: readonly T[], send: (jsonBodies: string[]) => Promise<Result>): Promise<Result> {
    checkArgument('append', 'bodies', bodies, bodiesValidator);
    const { driver, name, schema } = this;
    checkEncodable(name, bodies, driver.limits);
    const jsonBodies = bodies.map((body) => JSON.stringify(body));
    if (!schema) return send(jsonBodies);
    // The promise is wrapped so that the next append waits only for this validation, not for the commit.
    const sent = this.schemaChecks.run(() =>
      andThen(checkBodies(name, schema, bodies), () => ({ write: send(jsonBodies) })),
    );
    return Promise.resolve(andThen(sent, ({ write }) => write));
  }
}
