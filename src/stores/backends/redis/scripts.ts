import { createHash } from 'node:crypto';

// Streams are spread over buckets, and all keys of a bucket share a cluster slot, so one commit can also update the
// bucket's indexes. The scripts contain no stream logic: they compare a version, run commands and fetch data.

/** The keys that `COMMIT` and `LOAD` receive, in order. */
export const KEYS = [
  'states',
  'receipt',
  'names',
  'due',
  'log',
  'producers',
  'pins',
  'stages',
  'parts',
] as const;
export type KeyName = (typeof KEYS)[number];

export interface Script {
  readonly text: string;
  /** The SHA-1 for EVALSHA. */
  readonly digest: string;
}

function createScript(text: string): Script {
  return { text, digest: createHash('sha1').update(text).digest('hex') };
}

/**
 * ARGV: the stream's key, the expected prefix of its stored state ('' for none), the new version, the receipt's
 * lifetime, the channel, and then commands, each as its name, key index, argument count and arguments.
 *
 * Redis does not roll a script back, so whatever can fail precedes the first write: the permission and key type of each
 * command, and the PUBLISH, which is delivered only after the script ends. The permission check gets placeholders, to
 * avoid copying a batch.
 *
 * The receipt makes a commit idempotent. It is written last, so a full Redis still accepts a delete. A repeated commit
 * renews it, which a full Redis allows too, and which gives WAIT a write to count.
 */
export const COMMIT = createScript(`
if redis.call('GET', KEYS[2]) == ARGV[3] then
  redis.call('PEXPIRE', KEYS[2], ARGV[4])
  return 1
end
local stored = redis.call('HGET', KEYS[1], ARGV[1])
if stored and (ARGV[2] == '' or string.sub(stored, 1, #ARGV[2]) ~= ARGV[2]) or not stored and ARGV[2] ~= '' then
  return 0
end
local commands, index = {}, 6
while index <= #ARGV do
  local last = index + 2 + tonumber(ARGV[index + 2])
  commands[#commands + 1] = { ARGV[index], KEYS[tonumber(ARGV[index + 1])], unpack(ARGV, index + 3, last) }
  index = last + 1
end
commands[#commands + 1] = { 'SET', KEYS[2], ARGV[3], 'PX', ARGV[4] }
local TYPES, PLACEHOLDERS, checked = { H = 'hash', X = 'stream', Z = 'zset' }, { '0', '0', '0' }, {}
for _, command in ipairs(commands) do
  local name, key = command[1], command[2]
  if checked[name] ~= key then
    checked[name] = key
    if redis.acl_check_cmd and not redis.acl_check_cmd(name, key, unpack(PLACEHOLDERS, 1, #command - 2)) then
      return redis.error_reply('NOPERM this user may not run ' .. name .. ' on the keys of the store')
    end
    local expectedType = key ~= KEYS[1] and TYPES[string.sub(name, 1, 1)]
    local actualType = expectedType and redis.call('TYPE', key).ok
    if actualType ~= expectedType and actualType ~= 'none' then
      return redis.error_reply('WRONGTYPE a key of the store is a ' .. actualType .. ', expected a ' .. expectedType)
    end
  end
end
redis.call('PUBLISH', ARGV[5], '')
for _, command in ipairs(commands) do redis.call(unpack(command)) end
return 1`);

/**
 * ARGV: the stream's key, whether a WAIT follows, and then the requested entries, each as the key index of a table and
 * a field, or '' for all fields. Returns the time, the stored state and each result. WAIT counts only this
 * connection's writes, so a read that replicas must confirm makes one. A full Redis rejects only a script's first write.
 */
export const LOAD = createScript(`
local results = { redis.call('TIME'), redis.call('HGET', KEYS[1], ARGV[1]) }
for index = 3, #ARGV, 2 do
  local table, field = KEYS[tonumber(ARGV[index])], ARGV[index + 1]
  results[#results + 1] = field == '' and redis.call('HGETALL', table) or redis.call('HGET', table, field)
end
if ARGV[2] == '1' then
  redis.pcall('DEL', KEYS[2] .. ':read')
  redis.pcall('SET', KEYS[2] .. ':read', '', 'PX', 1000)
end
return results`);

/** KEYS: a bucket's states and names. ARGV: the bounds of the names, and a limit. Returns each key with its state. */
export const LIST = createScript(`
local results = {}
for _, key in ipairs(redis.call('ZRANGEBYLEX', KEYS[2], ARGV[1], ARGV[2] .. '\\255', 'LIMIT', 0, ARGV[3])) do
  results[#results + 1] = { key, redis.call('HGET', KEYS[1], key) }
end
return results`);

/** KEYS: a bucket's due times. ARGV: the time, and a limit. */
export const LIST_DUE = createScript(`
return redis.call('ZRANGEBYSCORE', KEYS[1], '-inf', ARGV[1], 'LIMIT', 0, ARGV[2])`);
