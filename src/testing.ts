export { checkComponentLaws, type LawOptions } from './testing/component-laws.ts';
export { pageMarbles, type PageMarbles, type PageSpec } from './testing/page-marbles.ts';
export { checkSourceContract, type SourceContractOptions } from './testing/source-contract.ts';
export * from './testing/store-contract/index.ts';
export { tableMarbles, type TableMarbles } from './testing/table-marbles.ts';
