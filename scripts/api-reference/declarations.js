// Reads the public declarations of the entry points as plain data, with the TypeScript compiler's API.
import { join, relative } from 'node:path';
import { getTextOfJSDocComment, ModifierFlags, SyntaxKind } from 'typescript/ast';
import { API, isStringLiteralType, isUnionType, SymbolFlags } from 'typescript/sync';

const KINDS = {
  [SyntaxKind.FunctionDeclaration]: 'function',
  [SyntaxKind.VariableDeclaration]: 'function',
  [SyntaxKind.ClassDeclaration]: 'class',
  [SyntaxKind.InterfaceDeclaration]: 'type',
  [SyntaxKind.TypeAliasDeclaration]: 'type',
};
const METHOD_KINDS = [SyntaxKind.MethodDeclaration, SyntaxKind.MethodSignature, SyntaxKind.Constructor];
/** A type alias with one of these nodes is type-level code, which its doc comment describes better than its text. */
const COMPUTED_KINDS = [SyntaxKind.ConditionalType, SyntaxKind.MappedType, SyntaxKind.TypeQuery];
const MAX_UNION_MEMBERS = 20;

/** Returns a node and its descendants, without function bodies. */
function listNodes(node) {
  const nodes = [node];
  node.forEachChild((child) => {
    if (child !== node.body) nodes.push(...listNodes(child));
  });
  return nodes;
}

/** Returns the doc comment of a declaration, as `{ text, tags: [{ tag, name, text }] }`. */
function getComment(node) {
  const host = node.kind === SyntaxKind.VariableDeclaration ? node.parent.parent : node;
  const comment = host.jsDoc?.at(-1);
  const tags = [...(comment?.tags ?? [])].map((tag) => ({
    tag: tag.tagName.text,
    name: tag.name?.getText(),
    text: getTextOfJSDocComment(tag.comment) ?? '',
  }));
  return { text: getTextOfJSDocComment(comment?.comment) ?? '', tags };
}

/** A constructor is public only if it has a doc comment, because most classes are created by a function. */
const isPublic = (node) =>
  (node.kind !== SyntaxKind.Constructor || getComment(node).text !== '') &&
  !(node.modifierFlags & (ModifierFlags.Private | ModifierFlags.Protected)) &&
  node.name?.kind !== SyntaxKind.PrivateIdentifier &&
  !getComment(node).tags.some(({ tag }) => tag === 'internal');

/** Returns the source of a declaration up to the position `end`, dedented, without export keyword or terminator. */
function getSource(node, end) {
  const { text } = node.getSourceFile();
  const start = node.getStart();
  const [indentation] = /^ */.exec(text.slice(text.lastIndexOf('\n', start) + 1, start));
  return text
    .slice(start, end)
    .replaceAll(`\n${indentation}`, '\n')
    .replace(/^(export |async |override |declare )+/, '')
    .replace(/[\s;,={]+$/, '');
}

/** Drops the implementation of an overloaded function or method. */
const withoutImplementation = (nodes) => (nodes.length > 1 ? nodes.filter(({ body }) => !body) : nodes);

/**
 * @param root The directory of tsconfig.json.
 * @param files The source file of each entry point, by its import specifier.
 * @returns Every exported declaration, and every unexported one that a signature refers to. Each has `name`, `kind`,
 *   `file`, `entryPoints` (empty if unexported), `signatures` and `members`. A signature has `code`, `comment`, and
 *   `references` to other declarations.
 */
export function readDeclarations(root, files) {
  using api = new API({ cwd: root });
  const configFile = join(root, 'tsconfig.json');
  const { program, checker } = api
    .createSnapshot({ openProjects: [configFile] })
    .getConfiguredProject(configFile);
  const declarations = new Map();

  /** Returns the declaration of a symbol, or undefined if it is a type parameter or belongs to another package. */
  function getDeclaration(alias) {
    const symbol = alias.flags & SymbolFlags.Alias ? checker.getAliasedSymbol(alias) : alias;
    const handles = symbol.declarations.filter(
      ({ kind, path }) => KINDS[kind] && !path.includes('/node_modules/'),
    );
    if (handles.length === 0) return undefined;
    return declarations.getOrInsertComputed(symbol.id, () => {
      const nodes = handles.map((handle) => handle.resolve());
      const file = relative(root, nodes[0].getSourceFile().fileName);
      return { name: symbol.name, kind: KINDS[nodes[0].kind], file, entryPoints: [], nodes };
    });
  }

  function readSignature(node, end = (node.body ?? node.initializer?.body)?.pos ?? node.end) {
    const typeNames = listNodes(node)
      .filter((each) => each.end <= end)
      .flatMap(
        (each) =>
          each.typeName ?? (each.kind === SyntaxKind.ExpressionWithTypeArguments ? each.expression : []),
      );
    const references = checker
      .getSymbolAtLocation(typeNames)
      .flatMap((symbol) => getDeclaration(symbol) ?? []);
    return { code: getSource(node, end), comment: getComment(node), references: [...new Set(references)] };
  }

  function readMembers(members) {
    const groups = Map.groupBy(
      [...members].filter(isPublic),
      (member) => member.name?.getText() ?? 'constructor',
    );
    return [...groups].map(([name, nodes]) => ({
      name,
      isMethod: METHOD_KINDS.includes(nodes[0].kind),
      signatures: withoutImplementation(nodes).map((node) => readSignature(node)),
    }));
  }

  /** Returns the members of a short union of strings, and an ellipsis for any other type. */
  function formatComputedType(node) {
    const type = checker.getTypeAtLocation(node.name);
    const members = isUnionType(type) ? type.getTypes() : [type];
    const isShortUnion = members.length <= MAX_UNION_MEMBERS && members.every(isStringLiteralType);
    return isShortUnion ? members.map(({ value }) => `'${value}'`).join(' | ') : '…';
  }

  function readDeclaration(nodes) {
    const [node] = nodes;
    if (node.members)
      return { signatures: [readSignature(node, node.members.pos)], members: readMembers(node.members) };
    if (
      node.kind === SyntaxKind.TypeAliasDeclaration &&
      listNodes(node).some(({ kind }) => COMPUTED_KINDS.includes(kind))
    ) {
      const signature = readSignature(node, node.type.pos);
      return {
        signatures: [{ ...signature, code: `${signature.code} = ${formatComputedType(node)}` }],
        members: [],
      };
    }
    return { signatures: withoutImplementation(nodes).map((each) => readSignature(each)), members: [] };
  }

  for (const [entryPoint, file] of Object.entries(files)) {
    const module = checker.getSymbolAtLocation(program.getSourceFile(join(root, file)));
    for (const symbol of checker.getExportsOfModule(module))
      getDeclaration(symbol).entryPoints.push(entryPoint);
  }
  // The iterator also visits the declarations that readDeclaration adds.
  for (const declaration of declarations.values())
    Object.assign(declaration, readDeclaration(declaration.nodes));
  return [...declarations.values()];
}
