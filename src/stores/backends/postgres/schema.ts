import type { ClientBase } from 'pg';
import { TideError } from '../../../core/errors.ts';
import { createFormatError } from '../../local/format.ts';

const FORMAT = 1;
/** Delimits encoded batches in one parameter or result. No batch contains it, since no body is empty or has a line feed. */
export const BATCH_DELIMITER = '\n\n';

export function quoteIdentifier(name: string): string {
  return `"${name.replaceAll('"', '""')}"`;
}

/**
 * Keys are bytea, because they contain a NUL character and sort by their UTF-8 bytes. Each operation is one function
 * call, so it needs one round trip and no prepared statement, and works behind a transaction pooler. The functions find
 * their tables through their own search_path, so the schema's name is never inside a string literal.
 */
function getSchemaSql(schema: string): string {
  return `
CREATE TABLE ${schema}.format (version integer NOT NULL);
INSERT INTO ${schema}.format VALUES (${FORMAT});

CREATE TABLE ${schema}.streams (
  id bigint GENERATED ALWAYS AS IDENTITY, key bytea PRIMARY KEY, version text NOT NULL, due_time float8, state text NOT NULL
) WITH (fillfactor = 50);
CREATE INDEX ON ${schema}.streams (due_time) WHERE due_time IS NOT NULL;

CREATE TABLE ${schema}.batches (
  stream_id bigint, first_offset bigint, byte_position bigint NOT NULL, data text NOT NULL,
  PRIMARY KEY (stream_id, first_offset)
);
-- Compression would cost more than the rest of a commit.
ALTER TABLE ${schema}.batches ALTER data SET STORAGE EXTERNAL;

CREATE TABLE ${schema}.entries (
  stream_id bigint, table_name text, key text COLLATE "C", value text NOT NULL, PRIMARY KEY (stream_id, table_name, key)
);

-- The last commit of each writer to each stream, which makes a commit idempotent when its response is lost.
CREATE TABLE ${schema}.receipts (
  writer_id text, key bytea, version text NOT NULL, expires_at timestamptz NOT NULL, PRIMARY KEY (writer_id, key)
) WITH (fillfactor = 50);

-- STABLE, so all of its statements see one snapshot.
CREATE FUNCTION ${schema}.load_stream(
  p_key bytea, p_entries json, p_from bigint, p_to bigint, p_max_bytes bigint,
  OUT o_time text, OUT o_version text, OUT o_state text, OUT o_entries text, OUT o_batches text
) LANGUAGE plpgsql STABLE SET search_path = ${schema}, pg_temp AS $$
DECLARE v_id bigint; v_first bigint; v_position bigint;
BEGIN
  o_time := floor(extract(epoch FROM clock_timestamp()) * 1000)::bigint;
  SELECT id, version, state INTO v_id, o_version, o_state FROM streams WHERE key = p_key;
  IF p_entries IS NOT NULL THEN
    SELECT json_agg(json_build_array(entry.table_name, entry.key, entry.value)) INTO o_entries
    FROM json_array_elements(p_entries) request, LATERAL (
      SELECT * FROM entries WHERE stream_id = v_id AND table_name = request->>0 AND key = request->>1
      UNION ALL
      SELECT * FROM entries WHERE stream_id = v_id AND table_name = request->>0 AND request->>1 IS NULL
    ) entry;
  END IF;
  IF p_from IS NOT NULL THEN
    SELECT first_offset, byte_position INTO v_first, v_position FROM batches
    WHERE stream_id = v_id AND first_offset <= p_from ORDER BY first_offset DESC LIMIT 1;
    SELECT string_agg(data, E'\\n\\n' ORDER BY first_offset) INTO o_batches FROM batches
    WHERE stream_id = v_id AND first_offset >= v_first AND first_offset < p_to AND byte_position < v_position + p_max_bytes;
  END IF;
END $$;

CREATE FUNCTION ${schema}.commit_change(
  p_key bytea, p_expected_version text, p_version text, p_state text, p_due_time float8, p_clear boolean,
  p_first_offsets bigint[], p_positions bigint[], p_batches text, p_trim_before bigint, p_head bigint,
  p_entries json, p_channel text, p_writer_id text, p_receipt_seconds float8
) RETURNS boolean LANGUAGE plpgsql SET search_path = ${schema}, pg_temp AS $$
DECLARE v_id bigint; v_lock_timeout text := current_setting('lock_timeout');
BEGIN
  -- The store's own commits are retried, so one that waits for a long transaction releases its connection meanwhile.
  IF p_writer_id IS NOT NULL THEN SET LOCAL lock_timeout = '250ms'; END IF;
  IF p_expected_version IS NULL THEN
    IF NOT EXISTS (SELECT FROM receipts WHERE writer_id = p_writer_id AND key = p_key AND version = p_version) THEN
      INSERT INTO streams (key, version, due_time, state) VALUES (p_key, p_version, p_due_time, coalesce(p_state, ''))
      ON CONFLICT DO NOTHING RETURNING id INTO v_id;
    END IF;
  ELSE
    UPDATE streams SET version = p_version, due_time = p_due_time, state = coalesce(p_state, '')
    WHERE key = p_key AND version = p_expected_version RETURNING id INTO v_id;
  END IF;
  PERFORM set_config('lock_timeout', v_lock_timeout, true);
  IF v_id IS NULL THEN
    RETURN EXISTS (SELECT FROM receipts WHERE writer_id = p_writer_id AND key = p_key AND version = p_version);
  END IF;
  IF p_clear THEN
    DELETE FROM batches WHERE stream_id = v_id;
    DELETE FROM entries WHERE stream_id = v_id;
  END IF;
  IF p_state IS NULL THEN DELETE FROM streams WHERE key = p_key; END IF;
  INSERT INTO batches SELECT v_id, * FROM unnest(p_first_offsets, p_positions, string_to_array(p_batches, E'\\n\\n'));
  IF p_trim_before IS NOT NULL THEN
    -- Below the head, the batch that contains the new floor is retained.
    DELETE FROM batches WHERE stream_id = v_id AND first_offset < CASE
      WHEN p_trim_before = p_head THEN p_trim_before
      ELSE (SELECT max(first_offset) FROM batches WHERE stream_id = v_id AND first_offset <= p_trim_before) END;
  END IF;
  IF p_entries IS NOT NULL THEN
    DELETE FROM entries USING json_array_elements(p_entries) entry
    WHERE stream_id = v_id AND table_name = entry->>0 AND key = entry->>1 AND entry->>2 IS NULL;
    INSERT INTO entries SELECT v_id, entry->>0, entry->>1, entry->>2
    FROM json_array_elements(p_entries) entry WHERE entry->>2 IS NOT NULL
    ON CONFLICT (stream_id, table_name, key) DO UPDATE SET value = excluded.value;
  END IF;
  IF p_writer_id IS NOT NULL THEN
    INSERT INTO receipts VALUES (p_writer_id, p_key, p_version, clock_timestamp() + make_interval(secs => p_receipt_seconds))
    ON CONFLICT (writer_id, key) DO UPDATE SET version = excluded.version, expires_at = excluded.expires_at;
  END IF;
  -- An acknowledged commit must be on disk, whatever the server's default is.
  IF current_setting('synchronous_commit') = 'off' THEN SET LOCAL synchronous_commit = on; END IF;
  PERFORM pg_notify(p_channel, encode(p_key, 'hex'));
  RETURN true;
END $$;`;
}

/** Creates the store's schema unless it exists, and checks its format. An existing schema needs no DDL privilege. */
export async function ensureSchema(client: ClientBase, schemaName: string): Promise<void> {
  const schema = quoteIdentifier(schemaName);
  const selectValue = async (text: string, ...values: string[]): Promise<unknown> =>
    (await client.query<unknown[]>({ text, values, rowMode: 'array' })).rows[0]?.[0];
  const encoding = await selectValue('SHOW server_encoding');
  if (encoding !== 'UTF8' && encoding !== 'SQL_ASCII') {
    const message = `The PostgreSQL database has the encoding ${String(encoding)}, which cannot store all of Unicode. Use a UTF8 database.`;
    throw new TideError('STORE_FAILED', message);
  }
  await client.query('BEGIN ISOLATION LEVEL READ COMMITTED');
  await client.query('SELECT pg_advisory_xact_lock(hashtext($1))', [`rx-tide ${schemaName}`]);
  if (
    await selectValue("SELECT 1 FROM pg_tables WHERE schemaname = $1 AND tablename = 'format'", schemaName)
  ) {
    const format = Number(await selectValue(`SELECT version FROM ${schema}.format`));
    if (format !== FORMAT) throw createFormatError(`The PostgreSQL schema ${schema}`, format, FORMAT);
  } else {
    // `IF NOT EXISTS` would need the privilege to create schemas even when an administrator has created this one.
    if (!(await selectValue('SELECT 1 FROM pg_namespace WHERE nspname = $1', schemaName))) {
      await client.query(`CREATE SCHEMA ${schema}`);
    }
    await client.query(getSchemaSql(schema));
  }
  await client.query('COMMIT');
}
