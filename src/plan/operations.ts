export interface Operation {
  readonly name: string;
  readonly summary: string;
  readonly annotations: {
    /** It emits results while it runs. */
    readonly streamable: boolean;
    /** The same input always produces the same result. */
    readonly deterministic: boolean;
    /** Its cost grows with the data. */
    readonly expensive: boolean;
  };
}

/** The annotations that hold, and the summary. */
const DEFINITIONS = {
  process: ['deterministic expensive', 'Runs a request to its end.'],
  process_stream: ['streamable deterministic expensive', 'Runs a request, with chunks while it scans.'],
  merge_states: ['streamable deterministic', 'Combines the states of several shards.'],
  compose: ['deterministic expensive', 'Runs several requests in one scan.'],
  compose_stream: [
    'streamable deterministic expensive',
    'Runs several requests in one scan, with chunks of each.',
  ],
  chain: ['deterministic expensive', 'Feeds each request the rows of the one before.'],
  facet: ['deterministic expensive', 'Returns value counts, numeric summaries and histograms.'],
  chain_stream: ['streamable deterministic expensive', 'Runs a chain, with running results.'],
  facet_stream: ['streamable deterministic expensive', 'Returns running facets.'],
  predict: ['deterministic', 'Reports what a request costs and what it can emit early.'],
  manifest: ['deterministic', 'Describes every operation and operator.'],
  synth_stream: ['streamable expensive', 'Generates rows from distributions.'],
  watch: ['streamable', 'Reports files whose content changed.'],
  filter_to_file: ['deterministic expensive', 'Writes the matching rows of a file to another.'],
  inspect: ['deterministic', 'Reports the dialect of a CSV file.'],
  serve: ['streamable', 'Serves streams over HTTP.'],
  stream: ['streamable', 'Appends to, reads and manages streams.'],
} as const;
type Name = keyof typeof DEFINITIONS;

function describeOperation(name: string, definitionName = name as Name): Operation {
  const [traits, summary] = DEFINITIONS[definitionName];
  const annotations = {
    streamable: traits.includes('streamable'),
    deterministic: traits.includes('deterministic'),
    expensive: traits.includes('expensive'),
  };
  return { name, summary, annotations };
}

const COMMANDS_ONLY = ['inspect', 'serve', 'stream'];

export const OPERATIONS: readonly Operation[] = Object.keys(DEFINITIONS)
  .filter((name) => !COMMANDS_ONLY.includes(name))
  .map((name) => describeOperation(name));

export const COMMANDS: readonly Operation[] = [
  describeOperation('process', 'process_stream'),
  describeOperation('compose', 'compose_stream'),
  ...['chain', 'facet', 'predict', 'manifest', 'watch'].map((name) => describeOperation(name)),
  describeOperation('synth', 'synth_stream'),
  describeOperation('filter', 'filter_to_file'),
  ...COMMANDS_ONLY.map((name) => describeOperation(name)),
];
