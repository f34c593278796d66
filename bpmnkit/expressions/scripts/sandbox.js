// Runs one script inside QuickJS. javascript.py describes the exchange, and wire.py the values.

const RealDate = Date;
const WAITING = Symbol("waiting for an answer");
const outcome = { requests: [], printed: [], waiting: false };
const origins = new WeakMap(); // The stand-in for a typed value or a handle -> what it arrived as.
const scopes = new WeakSet(); // The handles through which variables can be changed.
const known = new Map(); // A variable's name -> its value, and if that can be changed in place, how it looked.
let setting, execution, answered = 0;

function unpack(value) {
  if (value === null || typeof value !== "object") return value;
  if (Array.isArray(value)) return value.map(unpack);
  if (value.$ && value.$ !== "map") return unpackTyped(value);
  return Object.fromEntries((value.$ ? value.value : Object.entries(value)).map(([key, item]) => [key, unpack(item)]));
}

function unpackTyped({ $: kind, value, sent }) {
  if (kind === "bigint") return BigInt(value);
  if (kind === "float") return Number(value);
  if (kind === "bytes") return Uint8Array.fromBase64(value);
  const standIn = kind === "handle" ? handle(value) : new { date: RealDate, number: Number, text: String }[kind](value);
  origins.set(standIn, { sent, time: kind === "date" ? standIn.getTime() : undefined });
  return standIn;
}

function pack(value) {
  const typed = (kind, content) => ({ $: kind, value: content });
  const origin = origins.get(value);
  if (origin && (origin.time === undefined || origin.time === value.getTime())) return typed("sent", origin.sent);
  if (typeof value === "number") return Math.abs(value) <= 2 ** 53 ? value : typed("float", String(value));
  if (typeof value === "bigint") return typed("bigint", String(value));
  if (typeof value === "function" || typeof value === "symbol") throw new TypeError(`a ${typeof value} is not data`);
  if (value === null || typeof value !== "object") return value ?? null;
  if (value instanceof Promise) throw new TypeError("a promise is not data, and nothing here waits for one");
  if (value instanceof JsonNode) return pack(value.data);
  if (value instanceof RealDate) return typed("date", value.getTime());
  if (value instanceof Uint8Array) return typed("bytes", value.toBase64());
  if (value instanceof String || value instanceof Number || value instanceof Boolean) return pack(value.valueOf());
  if (Array.isArray(value) || value instanceof Set) return Array.from(value, pack);
  const entries = value instanceof Map ? [...value] : Object.entries(value).filter(([, item]) => item !== undefined);
  const packed = entries.map(([key, item]) => [String(key), pack(item)]);
  return packed.some(([key]) => key === "$") ? typed("map", packed) : Object.fromEntries(packed);
}

// A request that needs no answer is only noted, and the script goes on.
function request(target, name, given, needsAnswer = true) {
  if (answered < setting.answers.length) return unpack(setting.answers[answered++]);
  if (!outcome.waiting) outcome.requests.push([pack(target), name, given && given.map(pack)]);
  outcome.waiting ||= needsAnswer;
  if (outcome.waiting) throw WAITING;
  return null;
}

// A cheap picture of a value that can be changed in place. The built-in is far faster than pack(), but fussier.
function look(value) {
  if (value === null || typeof value !== "object") return undefined;
  try {
    return stringify(value);
  } catch {
    return stringify(pack(value));
  }
}

function remember(name, value) {
  known.set(name, { value, looked: look(value) });
  return value;
}

function readVariable(name) {
  if (known.has(name)) return known.get(name).value;
  if (setting.names && !setting.names.has(name)) return null;
  const text = setting.variables.get(name);
  if (text === undefined) return remember(name, request(execution, "getVariable", [name]));
  return remember(name, text.includes('{"$":') ? unpack(parse(text)) : parse(text));
}

// As in Camunda, a list or a map that was changed in place is stored again.
function storeChanges() {
  for (const [name, { value, looked }] of known) {
    if (look(value) !== looked) callScope(execution, "setVariable", [name, value]);
  }
}

// For when the other side may change any variable.
function forgetVariables() {
  storeChanges();
  known.clear();
  setting.variables.clear();
  setting.names = null;
}

function callScope(scope, method, given) {
  const name = String(given[0]);
  if (method === "getVariable") return readVariable(name);
  if (method === "hasVariable" && setting.names) return setting.names.has(name);
  if (method === "getVariableTyped") {
    const value = readVariable(name);
    const serialized = () => (typeof value === "string" ? value : stringify(value));
    return { value, getValue: () => value, getValueSerialized: serialized };
  }
  if (method === "setVariable" || method === "setVariableLocal") {
    remember(name, given[1] ?? null);
    setting.names?.add(name);
  } else if (/^(set|remove)Variable/.test(method)) forgetVariables();
  return request(scope, method, given, !/^(set|add|remove|delete)[A-Z]/.test(method));
}

function handle(kind) {
  const call = (method, given) => {
    if (kind === "scope") return callScope(proxy, method, given);
    if (given.some((value) => scopes.has(value))) forgetVariables();
    return request(proxy, method, given);
  };
  const proxy = new Proxy(kind === "exposed" ? () => {} : {}, {
    __proto__: null,
    apply: (_, __, given) => call(null, given),
    set: (_, name, value) => (call(`set${name[0].toUpperCase()}${name.slice(1)}`, [value]), true),
    get(_, name) {
      if (typeof name === "symbol" || name === "toJSON") return undefined;
      return setting.methods.includes(name) ? (...given) => call(name, given) : request(proxy, name, null);
    },
  });
  if (kind === "scope") scopes.add(proxy);
  return proxy;
}

// The engine's clock and a seeded generator (xorshift), so that every run of one step takes the same path.
function fixTimeAndChance() {
  const now = Math.floor(setting.now);
  let state = setting.seed || 1;
  const next = () => ((state ^= state << 13), (state ^= state >>> 17), (state ^= state << 5), state >>> 0);
  Math.random = () => next() / 2 ** 32;
  RealDate.now = () => now;
  globalThis.Date = RealDate.prototype.constructor = new Proxy(RealDate, {
    __proto__: null,
    apply: () => String(new RealDate(now)),
    construct: (_, given, target) => Reflect.construct(RealDate, [given.length ? timeOf(given) : now], target),
  });
  delete globalThis.performance;
}

function bindGlobals(objects) {
  const print = (...parts) => void (outcome.printed.length < 1000 && outcome.printed.push(parts.join(" ")));
  const console = { log: print, info: print, warn: print, error: print, debug: print };
  Object.assign(globalThis, { S, BpmnError });
  const free = [...setting.variables.keys(), ...objects.keys()].filter((name) => !has(globalThis, name));
  Object.assign(globalThis, javaGlobals(), { print, println: print, console });
  for (const name of free) {
    const set = (value) => define(globalThis, name, value);
    if (objects.has(name)) set(objects.get(name));
    else Object.defineProperty(globalThis, name, { get: () => readVariable(name), set, configurable: true });
  }
}

// With no memory left for an error object, QuickJS throws null. Only the source tells that from a script's own null.
function isOutOfMemory(error) {
  if (error === null) return !/\bthrow\b(?!\s*(new\b|[A-Z"'`]))/.test(setting.source);
  return error instanceof InternalError && error.message === "out of memory";
}

function report(error) {
  if (isOutOfMemory(error)) throw error;
  if (error instanceof BpmnError) {
    storeChanges();
    outcome.bpmn_error = [String(error.errorCode), error.message == null ? null : String(error.message)];
  } else if (error !== WAITING) {
    const line = /<input>:(\d+):\d+\)?\n\s+at eval /.exec(error?.stack)?.[1];
    outcome.error = String(error) + (line ? ` (line ${line})` : "");
  }
}

function run(text) {
  setting = parse(text);
  setting.variables = new Map(setting.variables);
  setting.names = new Set(setting.names);
  const objects = new Map(setting.objects.map(([name, object]) => [name, unpack(parse(object))]));
  execution = objects.get("execution");
  fixTimeAndChance();
  useEngineZone();
  bindGlobals(objects);
  addJavaMethods(setting.methods);
  try {
    const value = (0, eval)(setting.source);
    storeChanges();
    outcome.value = typeof value === "function" ? null : pack(value);
  } catch (error) {
    report(error);
  }
  return stringify(outcome);
}
