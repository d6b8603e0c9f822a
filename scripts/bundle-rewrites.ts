// How the bundle's modules differ from those on the disk.
import { createRequire } from 'node:module';
import { builtFile } from '../workers/built-files';
import type { ProtoPackage } from '../workers/command/lazy-protos';

const requireInstalled = createRequire(builtFile('index.js'));

/** Code in which a module that is imported for its effects has a bare `import` of its own. */
const IMPORTS_LAZILY = /^(dist|node_modules\/(@temporalio\/[^/]+\/lib|rxjs|zod))\//;
/** How TypeScript compiles an import of names, or of a default. It then uses the variable only to read a member. */
const NAMED_IMPORT = /^(?:const|var) (\w+_\d+) = (require\("[^"]+"\)|__importDefault\(require\("[^"]+"\)\));/gm;
/** So does Temporal's SDK with this one, which a command needs only for a second connection. */
const GRPC_IMPORT = /^const (grpc) = __importStar\((require\("@grpc\/grpc-js"\))\);/gm;
const EXPORT_ALL = /^__exportStar\(require\("([^"]+)"\), exports\);/gm;

/** Has a module load each of its imports when it first uses one of the names. */
export function withLazyImports(path: string, code: string): string {
  if (!IMPORTS_LAZILY.test(path)) return code;
  const lazy = 'var $1 = require.lazily(() => $1 = $2);';
  const importing = code.replace(NAMED_IMPORT, lazy).replace(GRPC_IMPORT, lazy);
  if (!path.includes('@temporalio')) return importing;
  return importing.replace(EXPORT_ALL, (_, from: string) => {
    const names = Object.keys(createRequire(builtFile(`../${path}`))(from)).filter((name) => name !== 'default');
    const getter = `{ enumerable: true, get: () => require("${from}")[name] }`;
    return `for (const name of ${JSON.stringify(names)}) if (!(name in exports)) Object.defineProperty(exports, name, ${getter});`;
  });
}

/** Other code for a few modules, by their paths. The build fails if one is no longer imported. */
export const REPLACEMENTS: Record<string, (code: string) => string> = {
  // The command's workflows are bundled already, so it needs no webpack.
  'node_modules/@temporalio/worker/lib/workflow/bundler.js': () => 'exports.defaultWorkflowInterceptorModules = [];',
  // This one finds the native library.
  'node_modules/@temporalio/core-bridge/common.js': () =>
    'module.exports = require("@temporalio/core-bridge/common.js");',
  'node_modules/@temporalio/proto/protos/root.js': () => `
    module.exports = require("../../../../dist/workers/command/lazy-protos.js").lazyRoot(
      require("protobufjs/light"),
      require("../lib/patch-protobuf-root").patchProtobufRoot,
      ${asJson(describePackage(requireInstalled('@temporalio/proto/protos/json-module').resolveAll()))},
    );`,
  // The worker's connection imports this module, and would load gRPC with it.
  'node_modules/@temporalio/client/lib/connection.js': (code) => {
    const edited = code.replace(/static Client = (grpc\.\w+\(.*\));/, 'static get Client() { return $1; }');
    if (edited === code) throw new Error("Temporal's Connection no longer makes its gRPC client as it did.");
    return edited;
  },
  // Decant's messages are in English, which zod imports by itself.
  'node_modules/zod/v4/locales/index.cjs': () => '',
  // It has 4,000 assignments.
  'node_modules/mysql2/lib/constants/errors.js': () =>
    `module.exports = ${asJson(requireInstalled('../node_modules/mysql2/lib/constants/errors.js'))};`,
};

/** V8 parses JSON faster than it builds a literal. */
const asJson = (value: unknown): string => `JSON.parse(${JSON.stringify(JSON.stringify(value))})`;

/** Any of protobufjs's descriptions, once resolved. */
interface Reflected {
  name: string;
  fullName: string;
  constructor: { className: string };
  nestedArray?: Reflected[];
  fieldsArray?: (Reflected & { type: string; resolvedType?: Reflected })[];
  methodsArray?: (Reflected & Record<'resolvedRequestType' | 'resolvedResponseType', Reflected>)[];
  toJSON(): object;
}

function describePackage({ nestedArray = [] }: Reflected): ProtoPackage {
  const described: ProtoPackage = { members: {}, packages: {} };
  for (const each of nestedArray) {
    const kind = each.constructor.className;
    if (kind === 'Namespace') described.packages[each.name] = describePackage(each);
    // A field here extends the options of a descriptor, which no call carries.
    else if (kind !== 'Field') described.members[each.name] = JSON.stringify(withFullNames(each).toJSON());
  }
  return described;
}

/** protobufjs looks for any other name among the types that have been built. */
function withFullNames(member: Reflected): Reflected {
  for (const field of member.fieldsArray ?? []) field.type = field.resolvedType?.fullName ?? field.type;
  for (const method of member.methodsArray ?? []) {
    const { resolvedRequestType, resolvedResponseType } = method;
    Object.assign(method, { requestType: resolvedRequestType.fullName, responseType: resolvedResponseType.fullName });
  }
  member.nestedArray?.forEach(withFullNames);
  return member;
}
