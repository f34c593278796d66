// What scripts written for Camunda expect of Java and of Spin. This file, zone.js and sandbox.js share one scope.

const { parse, stringify } = JSON;
const has = Object.hasOwn;
const isMap = (value) => Object.prototype.toString.call(value) === "[object Object]";

function define(target, name, value, enumerable = false) {
  Object.defineProperty(target, name, { __proto__: null, value, enumerable, writable: true, configurable: true });
}

function BpmnError(errorCode, message) {
  return Object.assign(Object.create(BpmnError.prototype), { errorCode, message });
}

const unwrapped = (value) => (value instanceof JsonNode ? value.data : value);

class JsonNode {
  constructor(data) { this.data = unwrapped(data); }
  prop(name, ...value) {
    if (value.length) return define(this.as("Object"), name, unwrapped(value[0]), true), this;
    if (!this.hasProp(name)) throw new Error(`the JSON object has no property '${name}'`);
    return new JsonNode(this.data[name]);
  }
  hasProp(name) { return this.isObject() && has(this.data, name); }
  deleteProp(names) { return [names].flat().forEach((name) => delete this.data[name]), this; }
  fieldNames() { return Object.keys(this.as("Object")); }
  elements() { return this.as("Array").map((item) => new JsonNode(item)); }
  elementList() { return this.elements(); }
  element() { return this; }
  append(item) { return this.as("Array").push(unwrapped(item)), this; }
  insertAt(index, item) { return this.as("Array").splice(index, 0, unwrapped(item)), this; }
  removeAt(index) { return this.as("Array").splice(index, 1), this; }
  jsonPath(path) {
    const step = /\.([\w-]+)|\[(-?\d+)\]|\[['"]([^'"]*)['"]\]/g;
    const steps = /^[$.[]/.test(path) ? path : `.${path}`;
    if (!/^\$?$/.test(steps.replace(step, ""))) throw new Error(`jsonPath() follows names and indexes, not '${path}'`);
    const follow = (node, [, name, index, quoted]) => (index ? node.elements().at(index) : node.prop(name ?? quoted));
    return [...steps.matchAll(step)].reduce(follow, this);
  }
  as(kind) {
    if (!this[`is${kind}`]()) throw new TypeError(`the JSON value is no ${kind.toLowerCase()}`);
    return this.data;
  }
  value() { return this.data; }
  mapTo() { return this.data; }
  stringValue() { return this.as("String"); }
  numberValue() { return this.as("Number"); }
  boolValue() { return this.as("Boolean"); }
  isNull() { return this.data === null; }
  isString() { return typeof this.data === "string" || this.data instanceof String; }
  isNumber() { return typeof this.data === "number" || this.data instanceof Number; }
  isBoolean() { return typeof this.data === "boolean"; }
  isArray() { return Array.isArray(this.data); }
  isObject() { return isMap(this.data); }
  isValue() { return !this.isArray() && !this.isObject(); }
  toJSON() { return this.data; }
  toString() { return stringify(this.data); }
}

const S = (value) => new JsonNode(typeof value === "string" ? parse(value) : value);

// Each takes its receiver first.
const javaMethods = () => [
  [Object, {
    get: (map, key) => (has(map, key) ? map[key] : null),
    getOrDefault: (map, key, fallback) => (has(map, key) ? map[key] : fallback),
    put: (map, key, value) => define(map, key, value, true),
    remove: (map, key) => delete map[key],
    containsKey: has,
    keySet: Object.keys,
    size: (map) => Object.keys(map).length,
    isEmpty: (map) => !Object.keys(map).length,
    equals: (one, other) => stringify(one) === stringify(other),
  }],
  [Array, {
    get: (list, index) => {
      if (!has(list, index)) throw new RangeError(`index ${index} is out of range`);
      return list[index];
    },
    add: (list, ...given) => (given.length > 1 ? list.splice(given[0], 0, given[1]) : list.push(given[0]), true),
    addAll: (list, others) => ([...others].forEach((item) => list.push(item)), true),
    remove: (list, item) => {
      const index = typeof item === "number" ? item : list.indexOf(item);
      return index >= 0 && list.splice(index, 1)[0];
    },
    contains: (list, item) => list.includes(item),
    size: (list) => list.length,
  }],
  [String, {
    contains: (text, part) => text.includes(part),
    equalsIgnoreCase: (text, other) => text.toLowerCase() === other?.toLowerCase(),
    isBlank: (text) => !text.trim(),
  }],
  [Number, { intValue: Math.trunc, longValue: Math.trunc, doubleValue: Number }],
  [Boolean, { booleanValue: Boolean }],
];

// Only the methods that the script calls are added, so that `order.size` is otherwise undefined as it should be.
function addJavaMethods(called) {
  const add = (type, name, method) => define(type.prototype, name, function (...given) { return method(this, ...given); });
  const tables = called.length ? javaMethods() : [];
  for (const name of called) {
    if (has(JsonNode.prototype, name) && !(name in Object.prototype) && name !== "toJSON") {
      add(Object, name, (data, ...given) => new JsonNode(data)[name](...given));
    }
    for (const [type, methods] of tables) if (has(methods, name)) add(type, name, methods[name]);
  }
}

function javaGlobals() {
  function ArrayList(items) { return Array.isArray(items) ? [...items] : []; }
  function HashMap(entries) { return { ...entries }; }
  const packages = {
    java: { util: { ArrayList, LinkedList: ArrayList, HashMap, LinkedHashMap: HashMap, Date } },
    org: {
      camunda: { bpm: { engine: { delegate: { BpmnError } } } },
      operaton: { bpm: { engine: { delegate: { BpmnError } } } },
      cibseven: { bpm: { engine: { delegate: { BpmnError } } } },
      activiti: { engine: { delegate: { BpmnError } } },
    },
  };
  function type(name) {
    const found = name.split(".").reduce((parent, part) => parent?.[part], packages);
    if (!found) throw new TypeError(`there is no Java here, and so no class ${name} (expose a Python object instead)`);
    return found;
  }
  const JSON = Object.assign((value) => S(value), { parse, stringify });
  return { ...packages, Packages: packages, Java: { type, from: ArrayList, to: ArrayList }, JSON };
}
