// Temporal has over a thousand message types, and a run uses a tenth of them. The bundle builds each when it is first named.

type Json = Record<string, unknown>;

/** A package of protobufs. Its types, enums and services are JSON text, in which every type has its full name. */
export interface ProtoPackage {
  members: Record<string, string>;
  packages: Record<string, ProtoPackage>;
}

// The parts of protobufjs that are used here.

interface Namespace {
  nested?: Record<string, unknown>;
  root: { _resolveFeaturesRecursive(edition?: string): void; _edition?: string };
  addJSON(nested: Json): void;
  define(name: string): Namespace;
}

interface Method {
  name: string;
  resolve(): { resolvedRequestType: { ctor: unknown }; resolvedResponseType: { ctor: unknown } };
}

interface Service {
  methodsArray: Method[];
  create(...options: unknown[]): unknown;
}

interface Type extends Record<Codec, (...args: unknown[]) => unknown> {
  fullName: string;
  ctor: unknown;
  fieldsArray: { resolve(): { resolvedType: unknown } }[];
}

type Codec = 'encode' | 'decode' | 'fromObject';
type Generator = (type: Type) => (scope: Json) => Type[Codec];

interface Protobuf extends Record<'Reader' | 'Writer' | 'util' | 'wrappers', object> {
  encoder: Generator;
  decoder: Generator;
  converter: { fromObject: Generator };
  Type: { prototype: Type };
  Root: new () => Namespace;
  Service: new () => Service;
  rpc: { Service: new (...options: unknown[]) => { rpcCall(...args: unknown[]): unknown } };
}

/** @param patchRoot The SDK's, which gives a copy of the root whose packages are its properties. */
export function lazyRoot(protobuf: Protobuf, patchRoot: (root: Namespace) => Json, protos: ProtoPackage): Json {
  generateCodecsSingly(protobuf);
  const root = new protobuf.Root();
  definePackages(root, protos);
  const patched = patchRoot(root);
  offerMembers(root, patched, protos);
  return patched;

  function offerMembers(namespace: Namespace, copy: Json, { members, packages }: ProtoPackage): void {
    const nested = namespace.nested as Json;
    for (const [name, json] of Object.entries(members)) {
      const build = (): unknown => {
        for (const holder of [nested, copy]) delete holder[name];
        namespace.addJSON({ [name]: JSON.parse(json) });
        // A type that is being set up may be the one that asks, and has done this already.
        root.root._resolveFeaturesRecursive(root.root._edition);
        const member = nested[name];
        if (member instanceof protobuf.Service) member.create = (...options) => createStub(member, options);
        // For an enum, protobufjs puts its values here.
        copy[name] = (namespace as unknown as Json)[name];
        return member;
      };
      Object.defineProperty(nested, name, { get: build, configurable: true });
      Object.defineProperty(copy, name, { get: () => build() && copy[name], configurable: true });
    }
    for (const [name, inner] of Object.entries(packages)) {
      // The copy lacks a package that is named as a property of protobufjs's own.
      offerMembers(nested[name] as Namespace, (copy[name] ?? {}) as Json, inner);
    }
  }

  /** protobufjs's own would build every method's request and response. */
  function createStub({ methodsArray }: Service, options: unknown[]): unknown {
    const stub = new protobuf.rpc.Service(...options);
    const calls = methodsArray.map((method) => [
      method.name.replace(/^./, (first) => first.toLowerCase()),
      (request: unknown, callback: unknown): unknown => {
        const { resolvedRequestType, resolvedResponseType } = method.resolve();
        return stub.rpcCall(method, resolvedRequestType.ctor, resolvedResponseType.ctor, request, callback);
      },
    ]);
    return Object.assign(stub, Object.fromEntries(calls));
  }
}

/** At a type's first use protobufjs would generate five functions, of which one or two are ever called. */
function generateCodecsSingly({ Type, encoder, decoder, converter, wrappers, Reader, Writer, util }: Protobuf): void {
  const generators = { encode: encoder, decode: decoder, fromObject: converter.fromObject };
  for (const [name, generate] of Object.entries(generators) as [Codec, Generator][]) {
    const generateAll = Type.prototype[name];
    Type.prototype[name] = function (this: Type, ...args): unknown {
      if (this.fullName in wrappers) return generateAll.apply(this, args);
      const types = this.fieldsArray.map((field) => field.resolve().resolvedType);
      this[name] = generate(this)({ Reader, Writer, util, types, C: this.ctor });
      return this[name](...args);
    };
  }
}

function definePackages(namespace: Namespace, { packages }: ProtoPackage): void {
  namespace.nested ??= {};
  for (const [name, inner] of Object.entries(packages)) definePackages(namespace.define(name), inner);
}
