// Other code for a few modules of the bundle's packages, by their paths. The build fails if a path is no longer imported.
import { createRequire } from 'node:module';
import { builtFile } from '../workers/built-files';
import type { ProtoPackage } from '../workers/command/lazy-protos';

const requireInstalled = createRequire(builtFile('index.js'));

export const REPLACEMENTS: Record<string, () => string> = {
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
