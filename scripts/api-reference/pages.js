// Formats the declarations as Markdown: an index, and one page for each entry point. Names are sorted, and members are
// lists instead of tables, so that a change to one name changes only its own lines.

/** The guide for the names that are declared under a path. The first match applies. */
const GUIDES = [
  ['src/operators/accumulate-rows', 'frameworks'],
  ['src/operators/', 'operators'],
  ['src/core/errors', 'errors'],
  ['src/sources/from-', 'operators'],
  ['src/sources/concat-', 'operators'],
  ['src/sources/synth', 'composing'],
  ['src/sources/parquet/', 'formats'],
  ['src/sources/arrow/', 'formats'],
  ['src/sources/xlsx/', 'formats'],
  ['src/sources/', 'files'],
  ['src/threads/', 'files'],
  ['src/requests/process', 'requests'],
  ['src/requests/stream-result', 'requests'],
  ['src/requests/', 'composing'],
  ['src/components/', 'composing'],
  ['src/caches/', 'composing'],
  ['src/tables/', 'tables'],
  ['src/stores/backends/', 'stores'],
  ['src/stores/local/', 'stores'],
  ['src/stores/store', 'stores'],
  ['src/stores/generations', 'workflows'],
  ['src/stores/', 'streams'],
  ['src/watch/', 'watching'],
  ['src/http/client/process-remote', 'dashboards'],
  ['src/http/', 'server'],
  ['src/worker/', 'dashboards'],
  ['src/integrations/react/', 'frameworks'],
  ['src/integrations/temporal/', 'workflows'],
  ['src/integrations/ai-sdk/', 'ai-sdk'],
  ['src/testing/', 'testing'],
];
const SUPPORTING_PAGE = 'supporting-types';
const TAG_LABELS = { returns: 'Returns', throws: 'Throws' };

const code = (text) => (text.includes('`') ? `\`\` ${text} \`\`` : `\`${text}\``);
const getPageName = (entryPoint) => entryPoint?.split('/').at(-1) ?? SUPPORTING_PAGE;
const compareNames = (left, right) =>
  left.name.localeCompare(right.name, 'en') || left.file.localeCompare(right.file, 'en');
const getMethodTitle = (owner, { name }) => `${owner.name}${name.startsWith('[') ? '' : '.'}${name}`;
const stripComments = (source) => source.replace(/\/\*\*[^]*?\*\//g, '');
const toOneLine = (text) => text.replace(/\s+/g, ' ').trim();

/** Returns a comment's paragraphs. Its examples are dropped: the guides have examples that CI runs. */
function getParagraphs(text) {
  return text
    .replace(/```[^]*?```/g, '')
    .replace(/\{@link (\S+)}/g, '`$1`')
    .split(/\n\s*\n/)
    .map((paragraph) => paragraph.replace(/\s*\n\s*(?!- )/g, ' ').trim())
    .filter(Boolean);
}

function formatTags(tags) {
  return tags
    .filter(({ tag }) => tag === 'param' || TAG_LABELS[tag])
    .map(({ tag, name, text }) => `- ${TAG_LABELS[tag] ?? code(name)}: ${getParagraphs(text).join(' ')}`)
    .join('\n');
}

/** Formats the overloads of a function or method. Those without a comment share the fence of the one before. */
function formatSignatures(signatures) {
  const groups = [];
  for (const { code: source, comment } of signatures) {
    if (groups.length > 0 && !comment.text) groups.at(-1).sources.push(source);
    else groups.push({ sources: [source], comment });
  }
  return groups.flatMap(({ sources, comment }) => [
    `\`\`\`ts\n${sources.join('\n')}\n\`\`\``,
    ...getParagraphs(comment.text),
    formatTags(comment.tags),
  ]);
}

function formatProperty({ signatures: [{ code: source, comment }] }) {
  const declaration = toOneLine(stripComments(source))
    .replace(/^(override )?readonly |\breadonly (?=\w+\??:)/g, '')
    .replace(/^(\w+\?: )(?:\((\(.*)\)|(.*)) \| undefined$/, '$1$2$3')
    .replace(/(?<=\() |, (?=\))/g, '')
    .replace(/^get (\w+)\(\)/, '$1')
    .replace(/: \| /, ': ');
  return [`- ${code(declaration)}`, getParagraphs(comment.text).join(' ')].filter(Boolean).join(': ');
}

function formatDeclaration(declaration, getLink) {
  const { name, kind, file, signatures, members } = declaration;
  const methods = members.filter(({ isMethod }) => isMethod);
  const properties = members.filter(({ isMethod }) => !isMethod);
  const guide = kind !== 'type' && GUIDES.find(([path]) => file.startsWith(path))?.[1];
  const formatLinks = (someSignatures, ...otherLinks) => {
    const references = new Set(someSignatures.flatMap(({ references }) => references));
    references.delete(declaration);
    const links = [...otherLinks, ...[...references].sort(compareNames).map(getLink)];
    return links.length > 0 ? `See ${links.join(', ')}.` : '';
  };
  return [
    `### ${name}`,
    ...formatSignatures(signatures),
    properties.map(formatProperty).join('\n'),
    formatLinks(
      [...signatures, ...properties.flatMap((property) => property.signatures)],
      ...(guide ? [`[the guide](../${guide}.md)`] : []),
    ),
    ...methods.flatMap((method) => [
      `#### ${getMethodTitle(declaration, method)}`,
      ...formatSignatures(method.signatures),
      formatLinks(method.signatures),
    ]),
  ];
}

function formatIndexEntry({ name, signatures }, pageName) {
  const [summary = ''] = getParagraphs(signatures[0].comment.text);
  return `- [${code(name)}](api/${pageName}.md#${name.toLowerCase()}): ${summary.split(/(?<=\.) (?=[A-Z`])/)[0]}`;
}

/** Returns the paragraphs of each page, by its path under docs/ without the extension. */
export function formatApiPages(declarations, entryPoints, notice) {
  const sorted = declarations.toSorted(compareNames);
  const getSections = (entryPoint) => {
    const all = sorted.filter((each) =>
      entryPoint ? each.entryPoints.includes(entryPoint) : each.entryPoints.length === 0,
    );
    const select = (kind) => all.filter((each) => each.kind === kind);
    const sections = { Functions: select('function'), Classes: select('class'), Types: select('type') };
    return Object.entries(sections).filter(([, section]) => section.length > 0);
  };

  /** GitHub numbers the second and later headings of a page that have the same anchor. */
  function getAnchor(declaration) {
    const anchor = declaration.name.toLowerCase();
    const index = getSections(declaration.entryPoints[0])
      .flatMap(([title, section]) => [{ name: title }, ...section])
      .flatMap((each) => [
        each,
        ...(each.members ?? [])
          .filter(({ isMethod }) => isMethod)
          .map((method) => ({ name: each.name + method.name })),
      ])
      .filter(({ name }) => name.toLowerCase() === anchor)
      .indexOf(declaration);
    return index === 0 ? anchor : `${anchor}-${index}`;
  }

  function formatPage(entryPoint, title, introduction) {
    const getLink = (target) => {
      const page = target.entryPoints[0] === entryPoint ? '' : `${getPageName(target.entryPoints[0])}.md`;
      return `[${target.name}](${page}#${getAnchor(target)})`;
    };
    const sections = getSections(entryPoint).flatMap(([heading, section]) => [
      `## ${heading}`,
      ...section.flatMap((each) => formatDeclaration(each, getLink)),
    ]);
    return [
      `api/${getPageName(entryPoint)}`,
      [`# ${title}`, notice, introduction, ...sections].filter(Boolean),
    ];
  }

  const index = [
    '# API reference',
    notice,
    'This page lists the functions and classes of each entry point. The page of an entry point has their signatures, parameters, defaults and errors, and its types. A class whose constructor is not listed is created by a function or method, so import it only as a type.',
    'The package is ESM only. Durations are in milliseconds. An unknown option fails with `INVALID_OPTION`, and an option that is `undefined` has its default.',
    ...entryPoints.flatMap((entryPoint) => {
      const values = getSections(entryPoint).flatMap(([, section]) =>
        section.filter(({ kind }) => kind !== 'type'),
      );
      const pageName = getPageName(entryPoint);
      return [
        `## [${entryPoint}](api/${pageName}.md)`,
        values.map((each) => formatIndexEntry(each, pageName)).join('\n'),
      ];
    }),
  ];
  return Object.fromEntries([
    ['api', index],
    ...entryPoints.map((entryPoint) =>
      formatPage(
        entryPoint,
        entryPoint,
        `Import these names from ${code(entryPoint)}. The [index](../api.md) lists the other entry points.`,
      ),
    ),
    formatPage(
      undefined,
      'Supporting types',
      'These types occur in [public signatures](../api.md), but no entry point exports them.',
    ),
  ]);
}

/** Returns the exported names, and the methods of exported classes and types, that have no doc comment. */
export function findUndocumentedNames(declarations) {
  const isUndocumented = ({ signatures }) => !signatures[0].comment.text;
  return declarations
    .filter(({ entryPoints }) => entryPoints.length > 0)
    .flatMap((declaration) =>
      [
        ...(isUndocumented(declaration) ? [declaration.name] : []),
        ...declaration.members
          .filter((member) => member.isMethod && isUndocumented(member))
          .map((member) => `${declaration.name}.${member.name}`),
      ].map((name) => `${name} in ${declaration.file}`),
    );
}
